#!/usr/bin/env bats
# Commands on many blocks at once: rm, and locate --match.

load cluster

# put_names DIR NAME... stores blocks that hold their own names.
put_names() {
	local name
	for name in "${@:2}"; do write_to "$1/$name" "$name" || return; done
}

# located ARGUMENT... prints each block that locate finds, with its holders.
located() { blockfs locate --json "$@" | jq --raw-output 'map([.path] + ([.copies[].node] | sort) | join(" ")) | join("; ")'; }

@test "rm removes one group from one directory, with all its copies" {
	two_nodes
	set_level "$A" DISK_ONLY_2
	mkdir "$A/dir"
	put_names "$A" rdd_1_0 rdd_1_1 rdd_10_0 other dir/rdd_1_0 broadcast_{1,1_piece0,10}
	for shuffle in 1 10; do echo line | blockfs shuffle write "$A" --shuffle $shuffle --map 0 --partitions 1; done
	holds "$B/rdd_1_0" rdd_1_0
	holds "$B/shuffle_1_0_0" line

	blockfs rm "$A" --rdd 1
	is "$(cd "$B" && echo rdd_* other* dir/* broadcast_*)" "rdd_10_0 other dir/rdd_1_0 broadcast_1 broadcast_10 broadcast_1_piece0"
	is_gone "$B/rdd_1_0"
	blockfs rm "$A" --shuffle 1
	is_absent "$B/shuffle_1_0_0"
	blockfs rm "$B" --broadcast 1
	blockfs rm "$B" --rdd 99
	is "$(names_in "$A")" "broadcast_10 dir other rdd_10_0 shuffle_10_0_0.data shuffle_10_0_0.index"
	count_copies() { disk_copies a.state b.state | wc -l; }
	eventually 15 prints 12 count_copies
}

@test "rm --keep-origin leaves only the writer's copy" {
	three_nodes
	put_random 1M "$B/broadcast_0" "$B/broadcast_1"
	intact {"$A","$B","$C"}/broadcast_{0,1}
	eventually 15 prints "a/broadcast_0 a b c; a/broadcast_1 a b c" located a/broadcast_{0,1}
	blockfs rm "$C" --broadcast 0 --keep-origin
	is "$(copies_of "$A/broadcast_0")" "b memory,disk replica"
	eventually 15 prints "a/broadcast_0 b; a/broadcast_1 a b c" located --ask-nodes a/broadcast_{0,1}
	intact "$C/broadcast_0"
}

@test "locate finds blocks by pattern, from the master or from the nodes" {
	two_nodes
	mkdir "$A/rdd_1_dir"
	put_names "$A" rdd_1_0 rdd_10_0 rdd_1_dir/rdd_1_2
	put_names "$B" rdd_1_1
	for ask in --ask-nodes={false,true}; do
		prints "b/rdd_1_0 a; b/rdd_1_1 b" located "$ask" --match 'rdd_1_*' b
		prints "" located "$ask" --match 'nothing*' b
	done
	fails_with pattern blockfs locate --match '[' b
}
