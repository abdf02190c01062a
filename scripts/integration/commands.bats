#!/usr/bin/env bats
# serve, status, locate and df.

load cluster

squeezed() { "$@" | tr -s ' '; }

@test "serve holds replicas, and stops cleanly at SIGTERM" {
	up a
	serve_node s --join "$FOUNDER_ADDRESS"
	server=$!
	eventually 15 prints '["a","s"]' status_of a '[.nodes[].name]'
	set_level "$A" DISK_ONLY_2
	put_atomic 4M "$A/block"
	cmp "$L/block" "$(disk_copies s.state)"
	kill -TERM $server
	wait $server
	is "$(status_of a .away)" '["s"]'
}

@test "serve founds a cluster" {
	serve_node s
	eventually 15 test -e s.state/node.json
	up a
	up b
	put_random 4M "$A/block"
	intact "$B/block"
	is "$(status_of a '.nodes[] | select(.master).name')" s
}

@test "mount needs no flags, and the environment stands in for them" {
	mkdir "$A" "$B"
	blockfs mount "$A"
	BLOCKFS_JOIN=127.0.0.1 BLOCKFS_NAME=b BLOCKFS_RACK=low BLOCKFS_MEMORY=1G blockfs mount "$B" --rack high
	put_random 1M "$A/block"
	intact "$B/block"
	is "$(figure_of b '[.rack, .capacity.memory]')" "[\"high\",$((1 << 30))]"
	umount "$B" "$A"
	eventually 15 fails_with "" pgrep --full "blockfs mount $WORK/"
}

@test "status shows nodes, tiers and the health of blocks" {
	up a --memory 64MiB --disk a.disk:1GiB --rack one
	up b --memory 32MiB --disk b.disk:2GiB --listen 127.0.0.1:7741
	up c
	put_random 1M "$C/lost"
	down c
	set_level "$A" MEMORY_AND_DISK_3
	put_random 4M "$A/short"
	eventually 10 prints "NODE ROLE ADDRESS HOST RACK MEMORY DISK COPIES
a master 127.0.0.1:7740 a one 4.0 MiB / 64 MiB 4.0 MiB / 1.0 GiB 1
b node 127.0.0.1:7741 b - 4.0 MiB / 32 MiB 4.0 MiB / 2.0 GiB 1
c away - - - - - -

blocks: 2 (5.0 MiB), under-replicated: 1, lost: 1
warning: replicated blocks depend on one master, which alone has their names: start two more nodes with --master" squeezed blockfs status "$A/short"
	is "$(status_of b '[.away, .blocks, .bytes, .under_replicated, .lost]')" "[[\"c\"],2,$((5 * MIB)),1,1]"
	is "$(figure_of b '[.address, .master, .used.memory, .free.memory, .received]')" \
		"[\"127.0.0.1:7741\",false,$((4 * MIB)),$((28 * MIB)),$((4 * MIB))]"
}

@test "status says what a node knows when no master leads" {
	up a
	up b --timeout 10m
	up c
	mkdir "$A/dir" # so that b does not know which names it lacks
	ln -s b/dir link
	fails_with "Invalid argument" set_level "$B/dir" FAST
	freeze a
	timeout 60 blockfs status --json link >report 2>said 3>&- &
	run -1 timeout 60 blockfs status "$B/dir/any"
	[[ $output == "no master leads"*"b (this node)  node "*$'\nc '*'level "FAST"'*"cannot reach its master"* ]]
	wait $! || is $? 1
	prints '[true,"b",null,"EINVAL"]' jq --compact-output '[.no_master, .seen[0].name, .lost, .errors[0].errno]' report
	thaw a
	eventually 30 prints 3 status_of b '.nodes | length'
}

@test "locate shows size, level and copies" {
	up a
	up b
	set_level "$A" MEMORY_AND_DISK_2
	put_random 4M "$A/rdd_3_7"
	is "$(squeezed blockfs locate b/rdd_3_7)" "BLOCK SIZE LEVEL COPIES
b/rdd_3_7 4.0 MiB MEMORY_AND_DISK_2 a memory,disk replica; b memory,disk replica"
	blockfs locate --json b/rdd_3_7 | jq --exit-status '. == [{
		path: "b/rdd_3_7", id: "rdd 3 7", size: 4194304, stored: 4194304, level: "MEMORY_AND_DISK_2",
		copies: [{node: ("a", "b"), tiers: ["memory", "disk"], role: "replica"}]
	}]'
}

@test "locate and status take awkward names" {
	up a
	cd "$A"
	for name in "two words" a,b --json '"quoted"' $'new\nline' $'tab\tbed' $'\e[31mred' 日本語 '~' "$(printf %0255d 0)"; do
		echo data >"./$name"
		is "$(blockfs locate --json -- "$name" | jq --raw-output '.[].path')" "$name"
		run -0 blockfs locate -- "$name"
		is "${#lines[@]}" 2
		[[ ${lines[1]} != *[[:cntrl:]]* ]]
		blockfs status -- "$name" >/dev/null
	done
	echo data >$'\xff'
	[[ $(blockfs locate $'\xff') == *'"\xff"'* ]]
	blockfs locate --json $'\xff' | jq --exit-status '.[0].size == 5'
}

@test "locate reports what it can, and fails for the rest" {
	up a
	echo data >"$A/block"
	run -1 --separate-stderr blockfs locate --json a/missing a/block
	is "$(jq --raw-output '.[].path' <<<"$output")" a/block
	fails_with '"a/missing": no such file' blockfs locate a/missing a/block
	fails_with "is a directory" blockfs locate a
}

@test "status and locate explain a path with no node behind it" {
	up a
	echo data | tee "$A/block" >"$L/file"
	crash a
	for command in status locate; do
		fails_with "not in a blockfs mount" blockfs $command "$L/file"
		fails_with "not running" blockfs $command "$A/block"
	done
}

@test "df adds up the tiers of live nodes" {
	space() { df --block-size 1M --output=size,used,avail "$A" | tail -n 1 | xargs; }
	up a --memory 10MiB --disk a.disk:100MiB
	up b --memory 20MiB --disk b.disk:200MiB
	eventually 10 prints "330 0 330" space
	set_level "$A" DISK_ONLY
	put_random 4M "$A/block"
	is "$(space)" "330 4 326"
	down b
	is "$(space)" "110 4 106"
}
