#!/usr/bin/env bats
# Many readers of one block, and warm.

load jobs

MiB=$((1 << 20))

# sent_by NAME prints the bytes that a node has sent to its peers.
sent_by() { figure_of "$1" .sent; }

# read_at_once PATH... compares blocks with their originals, all at the same time.
read_at_once() {
	local path readers=()
	for path; do
		# shellcheck disable=SC2002 # a plain cat must be enough
		cat "$path" | cmp - "$L/${path##*/}" 3>&- &
		readers+=($!)
	done
	all_succeed "${readers[@]}"
}

@test "the source of 256 MiB for 16 nodes sends at most 3 copies, to cat or warm" {
	((BLOCKFS_TEST_PASSTHROUGH)) || skip "run once, with passthrough"
	local size=$((256 * MiB))
	export BLOCKFS_MEMORY=300MiB
	up a
	for name in n{1..16}; do up "$name"; done
	put_random $size "$A/broadcast_0"

	read_at_once n{1..16}/broadcast_0
	to_cat=$(sent_by a)
	blockfs rm "$A" --broadcast 0 --keep-origin
	is "$(block_of "$A/broadcast_0" '[.copies[].node]')" '["a"]'

	blockfs warm --all "$A/broadcast_0"
	to_warm=$(($(sent_by a) - to_cat))
	is "$(block_of "$A/broadcast_0" '.copies | length')" 17
	intact n{1,16}/broadcast_0

	echo "# the source sent $((to_cat / MiB)) MiB to cat, and $((to_warm / MiB)) MiB to warm" >&3
	at_most "$to_cat" $((3 * size))
	at_most $to_warm $((3 * size))
	rm "$A/broadcast_0" "$L/broadcast_0"
}

@test "readers on one node share one fetch" {
	two_nodes
	put_random 16M "$A/model"
	read_at_once "$B"/model{,,,,,}
	is "$(figure_of b .received)" $((16 * MiB))
}

@test "warm copies blocks and directories, to this node or to all" {
	three_nodes
	mkdir -p "$A/dir/deep"
	put_random 1M "$A/one" "$A/dir/deep/two"
	fails_with '"b/missing": no such file' blockfs warm b/missing b/one
	is "$(copies_of "$A/one")" "a memory,disk replica;b memory cached"
	blockfs warm --all "$B/dir"
	is "$(copies_of "$A/dir/deep/two")" "a memory,disk replica;b memory cached;c memory cached"
	intact "$C/dir/deep/two"
}
