#!/usr/bin/env bats
# The job commands give a user nothing that file modes deny.

load cluster

# as_guest COMMAND... runs a command as a user who owns nothing.
as_guest() { as_uid 2001 "$@"; }

# guest ARGUMENT... runs a copy of blockfs that the guest can reach.
guest() { as_guest "$WORK/blockfs" "$@"; }

# guest_nodes starts two nodes whose root the guest can read, but not write.
guest_nodes() {
	needs_root "a user namespace maps only one user"
	chmod o+x "$BATS_RUN_TMPDIR"
	umask 022
	install "$(command -v blockfs)" "$WORK"
	two_nodes
	chmod 755 "$A"
}

write_map() { "$1" shuffle write "$2" --shuffle 0 --map 0 --partitions 1 <<<"$3"; }

@test "a user cannot read through a command what modes hide" {
	guest_nodes
	mkdir -m 700 "$A/closed"
	mkdir -m 777 "$A/open"
	write_to "$A/closed/block" secret
	(umask 077 && write_to "$A/open/block" secret && write_map blockfs "$A/open" secret)
	for block in "$B"/{closed,open}/block; do
		fails_with denied guest compute "$block" -- echo mine
		fails_with denied guest take "$block"
		fails_with denied guest warm --all "$block"
		holds "$block" secret
	done
	fails_with denied guest wait --timeout 10s "$B/closed/block"
	fails_with denied guest locate --match '*' "$B/closed"
	fails_with denied guest shuffle status "$B/closed"
	chmod 644 "$A/open/shuffle_0_0_0.index"
	fails_with denied as_guest cat "$B/open/shuffle_0_0_0"
	fails_with denied guest shuffle read "$B/open" --shuffle 0 --partition 0 --maps 1
}

@test "a user cannot change through a command what modes protect" {
	guest_nodes
	mkdir -m 1777 "$A/sticky"
	for dir in "$A" "$A/sticky"; do
		write_to "$dir/rdd_1_1" kept
		write_map blockfs "$dir" kept
	done
	for dir in "$B" "$B/sticky"; do
		run -1 guest take "$dir/rdd_1_1"
		run -1 guest rm "$dir" --rdd 1
		run -1 guest rm "$dir" --shuffle 0
		run -1 write_map guest "$dir" mine
		fails_with denied as_guest setfattr -n user.blockfs.ttl -v 1s "$dir/rdd_1_1"
		fails_with denied as_guest setfattr -n user.blockfs.pin -v 1 "$dir/rdd_1_1"
		holds "$dir/rdd_1_1" kept
		holds "$dir/shuffle_0_0_0" kept
	done
	fails_with denied guest compute "$B/new" -- echo mine
	fails_with denied guest reserve "$B" 1M -- true

	prints kept guest compute "$B/rdd_1_1" -- false
	prints mine guest compute "$B/sticky/rdd_2_0" -- echo mine
	prints "2001 644" stat -c '%u %a' "$A/sticky/rdd_2_0"
	guest rm "$B/sticky" --rdd 2
	is_absent "$A/sticky/rdd_2_0"
}

@test "a user cannot list through a command a directory that can only be searched" {
	guest_nodes
	mkdir -m 711 "$A/dir"
	write_map blockfs "$A/dir" text
	prints text as_guest cat "$B/dir/shuffle_0_0_0"
	fails_with denied guest locate --match '*' "$B/dir"
	fails_with denied guest shuffle status "$B/dir"
}

@test "a user cannot reach a block through its backing file or its node" {
	guest_nodes
	mkdir "$A/memory"
	set_level "$A/memory" MEMORY_ONLY
	(umask 077 && write_to "$A/block" secret && write_to "$A/memory/block" secret)
	exec 7<"$A/block" 8<"$A/memory/block"
	node=$(pid_of a)
	for path in "$(disk_copies "$WORK/a.state")" "$WORK/secret" /proc/"$node"/{mem,environ,fd/*}; do
		fails_with denied as_guest head -c 1 "$path"
	done
	exec 7<&- 8<&-
	prints "" find /dev/shm -mindepth 1
	prints "" ss --no-header --unix state listening
}

@test "a user cannot join the cluster, with its secret file or another" {
	guest_nodes
	install -d -o 2001 home
	join=(serve --join 127.0.0.1:7740 --state-dir "$WORK/home/state")
	fails_with denied guest "${join[@]}"
	rev secret | install -m 600 -o 2001 /dev/stdin home/secret
	fails_with "different cluster secret" guest "${join[@]}" --secret-file home/secret
	prints 2 status_of a '.nodes | length'
}

@test "a user cannot drain, forget, check or back up, even with the right to write" {
	guest_nodes
	chmod 777 "$A"
	install -d -o 2001 home
	fails_with "only root" guest drain "$B" b
	fails_with "only root" guest forget "$B" b
	fails_with "only root" guest fsck "$B"
	fails_with "only root" guest backup "$B" home/backup
	prints "" ls -A home
	blockfs backup "$B" backup
	prints 600 stat -c %a backup
}
