#!/usr/bin/env bats
# Clusters that the released build wrote, opened by this one after kill -9 of every node.
# upgrade/record made them, and the manifests of what the release itself showed.

load cluster
load upgrade/recorded

leader() { status_of "$1" '.masters[] | select(.leader) | .name'; }
voters() { status_of "$1" '[.masters[] | select(.voter) | .name] | join(" ")'; }

# opens_whole RECORDING NAME... checks the nodes' names, bytes, attributes and replicas.
opens_whole() {
	eventually 30 prints '[]' status_of "$2" .away
	matches_manifest "$@"
	eventually 30 prints "" ls "$WORK/$2/memory"
	eventually 60 blockfs fsck "$WORK/$2" >/dev/null
	prints "" find "$WORK"/?.state/blocks -type f -path '*/conflicts/*'
}

# takes_changes WRITER READER changes what the release wrote, and reads it through another node.
takes_changes() {
	local written=$WORK/$1/closed/in-log read=$WORK/$2/closed/in-log
	echo third >>"$written/appended"
	prints $'first\nsecond\nthird' cat "$read/appended"
	put_random 2M "$written/DISK_ONLY_3/rdd_1_0"
	intact "$read/DISK_ONLY_3/rdd_1_0"
	echo new >"$written/expiring/new"
	prints 36500d attribute "$read/expiring/new" ttl
	# All but deep: in a user namespace, the kernel will not remove the other user's file there.
	find "$WORK/$1"/{closed/*,interrupted} -mindepth 1 -maxdepth 1 ! -name deep -exec rm -r {} +
	is_gone "$read/chunks"
}

# put_replicated NAME FILE
put_replicated() {
	mkdir -p "$WORK/$1/later"
	set_level "$WORK/$1/later" DISK_ONLY_2
	put_random 1M "$WORK/$1/later/$2"
}

@test "three masters open whole, take writes, and outlive a second kill and a failover" {
	unpack three-masters
	start_together a b c
	opens_whole three-masters a b c
	is "$(voters a)" "a b c"
	prints "" find {a,b,c}.state/blocks -type f -path '*/lost+found/*'
	put_replicated b first

	crash_together a b c
	start_together a b c
	opens_whole three-masters c
	intact "$A/later/first"

	dead=$(leader a)
	survivor=$(tr abc bca <<<"$dead")
	crash "$dead"
	put_replicated "$survivor" second
	[[ $(leader "$survivor") != "$dead" ]]
	start_node "$dead"
	opens_whole three-masters "$dead"
	intact {a,b,c}/later/{first,second}
	takes_changes a c
}

@test "two of three masters go on without the third, which then catches up" {
	unpack three-masters
	start_together b c
	put_replicated c first
	start_node a
	opens_whole three-masters a
	intact "$A/later/first"
}

@test "a lone master keeps the records that its log did not have yet" {
	unpack lone-master
	start_together a b
	opens_whole lone-master a b
	put_replicated b first

	crash_together a b
	start_together a b
	opens_whole lone-master b
	intact "$A/later/first"
	takes_changes b a
}

@test "the release's backup replaces all three catalogs" {
	unpack three-masters
	rm -r {a,b,c}.state/catalog
	blockfs recover "$A" --state-dir "$A.state" --from backup
	start_node a
	start_together b c
	opens_whole three-masters a b
	takes_changes c a
}

@test "one of the release's masters is recovered without the other two" {
	unpack three-masters
	blockfs recover "$C" --state-dir "$C.state"
	start_node c
	start_together a b
	opens_whole three-masters c
	eventually 30 prints "a b c" voters c
}
