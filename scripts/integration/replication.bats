#!/usr/bin/env bats
# How many replicas a put makes, and where.

load cluster

# Placement prefers another rack, so a's replicas are offered to b before c.
b_is_chosen() {
	up a --rack one
	up b --rack two "$@"
	up c --rack one
}

@test "five nodes hold one to five replicas" {
	for name in a b c d e; do up $name; done
	for level in MEMORY_ONLY MEMORY_AND_DISK DISK_ONLY; do
		for copies in 1 2 3 4 5; do
			set_level "$B" "${level}_$copies"
			put_atomic 1M "$B/$level-$copies"
			is "$(replicas_of "$A/$level-$copies" | xargs -n1 | sort -u | wc -l)" $copies
		done
	done
	is "$(disk_copies {a,b,c,d,e}.state | wc -l)" $((2 * 15))
	intact {a,b,c,d,e}/*-?
}

@test "with fewer nodes than replicas, every node has one" {
	up a
	up b
	set_level "$A" MEMORY_AND_DISK_3
	put_atomic 4M "$A/block"
	is "$(replicas_of "$A/block")" "a b"
	is "$(status_of a .under_replicated)" 1
}

@test "another peer takes the replica when the chosen one refuses" {
	b_is_chosen --memory 2MiB
	set_level "$A" MEMORY_ONLY_2
	put_atomic 1M "$A/small"
	is "$(replicas_of "$A/small")" "a b"
	put_atomic 4M "$A/large"
	is "$(replicas_of "$A/large")" "a c"
	intact "$C/large"
}

@test "another peer takes the replica when the chosen one dies" {
	b_is_chosen
	set_level "$A" MEMORY_AND_DISK_2
	head -c 32M /dev/urandom >"$L/rdd_1_1"
	{
		head -c 16M
		crash b
		cat
	} <"$L/rdd_1_1" | dd of="$A/rdd_1_1" bs=1M status=none
	is "$(replicas_of "$A/rdd_1_1")" "a c"
	cmp "$L/rdd_1_1" "$(disk_copies c.state)"
}

@test "when no peer can take a replica, close fails and the local copy is kept" {
	up a
	up b --memory 2MiB
	set_level "$A" MEMORY_ONLY_2
	fails_with "No space left" put_random 4M "$A/block"
	is "$(replicas_of "$A/block")" a
	intact "$A/block"
}

@test "two replicas go to two racks" {
	for name in a b c; do up $name --rack one; done
	for name in d e; do up $name --rack two; done
	set_level "$A" MEMORY_AND_DISK_2
	for writer in a b c d e; do
		for block in "$writer/$writer"{1..4}; do
			echo data >"$block"
			[[ $(replicas_of "$block") == [abc]\ [de] ]]
		done
	done
}
