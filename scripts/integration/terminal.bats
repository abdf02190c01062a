#!/usr/bin/env bats
# Long commands show progress on a terminal, and Ctrl-C ends them quietly.

load cluster

# interrupt TEXT COMMAND... waits for a command to show TEXT, and checks that Ctrl-C then ends it
# with no error message.
interrupt() {
	local said
	said=$(timeout 30 python3 "$BATS_TEST_DIRNAME/terminal.py" "$@" 3>&-)
	[[ $said == *" 130" && $said != *error* && $said != *panic* ]] || fail "$*: $said"
}

@test "a backup, which leaves no file" {
	up a
	freeze a
	interrupt "copying the catalog" blockfs backup "$A" "$L/catalog"
	is "$(ls -A "$L")" ""
}

@test "a warm that has come to a block being written" {
	up a
	start 'file = open(path, "w"); pause()' "$A/rdd_1_1"
	writer=$!
	interrupt "copying blocks" blockfs warm "$A/rdd_1_1"
	finish $writer
}

@test "an fsck that waits for a slow repair" {
	up a
	set_level "$A" DISK_ONLY_2
	put_random 40M "$A/block"
	up b --repair-rate 1M
	interrupt "checking copies" blockfs fsck --repair "$A"
	intact "$A/block"
}

@test "a drain, after which the node carries on" {
	two_nodes
	start 'file = open(path, "w"); file.write("data"); file.flush(); pause()' "$B/open"
	writer=$!
	interrupt "waiting for 1 files" blockfs drain "$A" b
	eventually 15 write_to "$B/later" more
	finish $writer
}

@test "a mount that is still looking for its cluster" {
	two_nodes
	down b
	down a
	blockfs mount "$B" --state-dir "$WORK/b.state" &>said 3>&- &
	mounting=$!
	eventually 15 fails_with "" flock --nonblock b.state/blockfs.lock true
	# An automount point would hold it up if it were not in its caller's group.
	is "$(ps -o pgid= --ppid $mounting)" "$(ps -o pgid= -p $mounting)"
	end_with TERM $mounting
	is_stopped b
	holds said
}
