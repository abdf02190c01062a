#!/usr/bin/env bats
# Many readers of one block, and warm.

load cluster

# sent_by NAME prints the bytes that a node has sent to its peers.
sent_by() { figure_of "$1" .sent; }

# read_at_once PATH... reads blocks with cat, all at the same time.
read_at_once() {
	local path readers=()
	for path; do
		cat "$path" >/dev/null 3>&- &
		readers+=($!)
	done
	all_succeed "${readers[@]}"
}

# spreads MEBIBYTES NAME COMMAND... puts a block on a, and checks that a command brings it to every node
# while a sends it at most 3 times.
spreads() {
	local size=$(($1 * MIB)) name=$2 before sent want node
	before=$(sent_by a)
	put_random $size "$A/$name"
	"${@:3}"
	sent=$(($(sent_by a) - before))
	echo "# $name: the source of $1 MiB sent $((sent / MIB)) MiB" >&3
	at_most $sent $((3 * size))
	eventually 15 prints 17 block_of "$A/$name" '.copies | length'
	want=$(cksum <"$L/$name")
	for node in n{1..16}; do is "$(cksum <"$node/$name")" "$want"; done
	rm "$A/$name" "$L/$name"
}

@test "the source of a block for 16 nodes sends at most 3 copies, to cat or to warm" {
	((BLOCKFS_TEST_PASSTHROUGH)) || skip "run once, with passthrough"
	export BLOCKFS_MEMORY=300MiB
	up a
	for name in n{1..16}; do up "$name"; done
	spreads 256 for_cat read_at_once n{1..16}/for_cat
	spreads 32 for_warm blockfs warm --all a/for_warm
}

@test "readers on one node share one fetch" {
	two_nodes
	put_random 16M "$A/model"
	read_at_once "$B"/model{,,,,,}
	intact "$B/model"
	is "$(figure_of b .received)" $((16 * MIB))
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
