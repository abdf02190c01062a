#!/usr/bin/env bats
# Several masters: failover, and changes to who they are.

load cluster

three_masters() {
	for name in a b c; do up $name --master; done
	up d
	set_level "$A" DISK_ONLY_2
	D=$WORK/d
}

leader() { status_of d '.masters[] | select(.leader) | .name'; }
voters() { status_of d '[.masters[] | select(.voter) | .name] | join(" ")'; }

warns() { [[ $(status_of d .warnings) == *"$1"* ]]; }

@test "three masters outlive each one in turn" {
	three_masters
	is "$(voters)" "a b c"
	for round in 1 2 3; do
		put_random 1M "$D/before-$round"
		dead=$(leader)
		crash "$dead"
		put_random 1M "$D/after-$round"
		[[ $(leader) != "$dead" ]]
		eventually 30 warns "2 of 3 masters are live"
		mount_node "$dead"
		intact "$dead"/*-?
	done
	eventually 30 prints '[]' status_of d .warnings # a master is live once the leader has reached its journal
}

@test "open files, puts and locks carry across a failover" {
	three_masters
	put_random 8M "$A/read"
	touch "$D/lock"
	exec 6<"$D/read" 7>"$D/rdd_1_1" 8>>"$D/log" 9<"$D/lock"
	flock 9
	echo one >&7
	echo one >&8
	crash a 6<&- 7>&- 8>&- 9<&-
	run -1 flock --nonblock "$B/lock" true 9<&-
	echo two >&7
	echo two >&8
	cmp "$L/read" - <&6
	exec 6<&- 7>&- 8>&- 9<&-
	prints $'one\ntwo' cat "$C/rdd_1_1"
	prints $'one\ntwo' cat "$C/log"
	flock --timeout 30 "$B/lock" true
}

@test "a leader that was frozen never shows what has been replaced" {
	three_masters
	echo old >"$A/block"
	prints old cat "$A/block"
	freeze a
	echo new >"$D/block"
	thaw a
	prints new cat "$A/block"
}

@test "without a majority nothing changes, and all masters can start again together" {
	for name in a b c; do up $name --master; done
	up d --timeout 6s
	put_random 1M d/block
	crash b
	crash c
	fails_with "Input/output error" mkdir d/dir
	crash a
	for name in a b c; do mount_node $name & done
	wait
	intact {a,b,c}/block
	eventually 15 intact d/block
}

@test "a master that lost its catalog gets it back from the others" {
	three_masters
	put_random 1M "$D/block"
	down a
	rm -r a.state/catalog
	up a
	dead=$(leader)
	[[ $dead != a ]] || dead=b # either way, the majority needs a
	crash "$dead"
	put_random 1M "$A/other"
	intact "$A"/{block,other}
}

@test "masters are drained, forgotten and added" {
	three_masters
	put_random 1M "$A"/block{1..5}
	blockfs drain "$D" a # the leader
	eventually 15 is_stopped a
	is "$(voters)" "b c"
	eventually 15 prints '[]' status_of d .away
	eventually 15 warns "with two masters"
	[[ ! -e a.state/catalog ]]

	down d
	mount_node d --master
	is "$(voters)" "b c d"
	crash b
	fails_with "only 1 of the 2 other masters are live" blockfs drain "$D" c
	blockfs forget "$D" b
	is "$(voters) $(status_of d .away)" "c d []"
	blockfs drain "$D" c
	is "$(voters)" d
	fails_with "it is the only master" blockfs drain "$D" d
	intact "$D"/block?

	mount_node a
	is "$(figure_of a .master)" false
}

@test "status says when replicated blocks depend on one master" {
	up a
	up b
	echo data >"$A/block"
	is "$(status_of a .warnings)" '[]'
	set_level "$A/block" DISK_ONLY_2
	[[ $(blockfs status "$B") == *"warning: replicated blocks depend on one master"* ]]
}
