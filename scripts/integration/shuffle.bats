#!/usr/bin/env bats
# Map outputs, their slices, and the shuffle commands.

load cluster

SPARK=$BATS_TEST_DIRNAME/testdata/shuffle

# write_map DIR MAP PARTITIONS [FLAG...] and read_partition DIR PARTITION MAPS [FLAG...] use shuffle 0.
write_map() { blockfs shuffle write "$1" --shuffle 0 --map "$2" --partitions "$3" "${@:4}"; }
read_partition() { blockfs shuffle read "$1" --shuffle 0 --partition "$2" --maps "$3" "${@:4}"; }

# outputs_in DIR FILTER [FLAG...] applies a jq filter to each map output's status.
outputs_in() { blockfs shuffle status --json "$1" "${@:3}" | jq --compact-output "map($2)"; }

# index OFFSET... prints an index file.
index() { printf %016X "$@" | basenc --base16 --decode; }

# refuses_to_read TEXT ARGUMENT... checks that read_partition fails with TEXT, and prints no data.
refuses_to_read() {
	run -1 --separate-stderr read_partition "${@:2}"
	is "$output" ""
	# shellcheck disable=SC2154 # set by run
	[[ $stderr == *"$1"* ]] || fail "said '$stderr', want '$1'"
}

@test "Spark's files, copied in in either order, give Spark's blocks, which are not listed" {
	two_nodes
	cp "$SPARK"/shuffle_0_0_0.{data,index} "$SPARK"/shuffle_0_1_0.{index,data} "$A"
	for node in "$B" "$A"; do (cd "$node" && sha256sum --check --quiet "$SPARK/SHA256SUMS"); done
	is "$(names_in "$B")" "$(echo shuffle_0_{0,1}_0.{data,index})"
	prints 532 stat -c %s "$B/shuffle_0_0_0"
	for name in shuffle_0_0_4 shuffle_0_0_2_5 shuffle_0_2_0; do is_absent "$B/$name"; done
	fails_with denied append_to "$B/shuffle_0_0_1" more
	rm "$A/shuffle_0_0_0.data"
	is_absent "$B/shuffle_0_0_1"
}

@test "compute takes a slice for a block that is there" {
	up a
	echo line | write_map "$A" 0 1
	prints line blockfs compute "$A/shuffle_0_0_0" -- echo other
	holds "$A/shuffle_0_0_0" line
}

@test "a remote slice moves only its bytes" {
	two_nodes
	put_random 9M "$A/shuffle_0_0_0.data"
	index 0 5000000 5001000 5003000 $((9 * MIB)) >"$A/shuffle_0_0_0.index"
	cmp "$B/shuffle_0_0_1" <(tail -c +5000001 "$L/shuffle_0_0_0.data" | head -c 1000)
	cmp "$B/shuffle_0_0_1_3" <(tail -c +5000001 "$L/shuffle_0_0_0.data" | head -c 3000)
	at_most "$(figure_of b .received)" $((1000 + 3000 + 2 * 40))
}

@test "an index that does not fit its data is an error that names the output" {
	two_nodes
	for offsets in "0 2 9" "0 2 3" "0 5 4" "0 -1 4"; do
		printf 'a\nb\n' >"$A/shuffle_0_0_0.data"
		# shellcheck disable=SC2086 # several offsets
		index $offsets >"$A/shuffle_0_0_0.index"
		fails_with "Input/output error" cat "$B/shuffle_0_0_0"
		refuses_to_read shuffle_0_0 "$B" 0 1
		is "$(outputs_in "$B" .problem)" '["its index does not fit its data"]'
		blockfs rm "$A" --shuffle 0
	done
}

@test "two attempts of a map are never mixed, though their sizes agree" {
	two_nodes
	printf 'a\nbbb\n' >"$A/shuffle_0_0_0.data"
	index 0 2 6 >"$A/shuffle_0_0_0.index"
	holds "$B/shuffle_0_0_0" a
	printf 'ccc\nd\n' >"$A/shuffle_0_0_0.data"
	fails_with "Input/output error" cat "$B/shuffle_0_0_0"
	refuses_to_read "map 0 (shuffle_0_0" "$B" 0 1
	index 0 4 6 >"$A/shuffle_0_0_0.index"
	holds "$B/shuffle_0_0_0" ccc
}

# dead_attempt leaves data that the index of the retry, 0 4 6, would fit.
dead_attempt() { printf 'a\nbbb\n' >"$A/shuffle_0_0_0.data"; }

is_unpaired() {
	fails_with "Input/output error" cat "$B/shuffle_0_0_0"
	[[ $(outputs_in "$B" .problem) == *"cannot be shown to be of one attempt"* ]]
}

@test "a retry's index is not paired with a dead attempt's data" {
	two_nodes
	name=shuffle_0_0_0 uuid=0a1b2c3d-0a1b-4c3d-8e5f-0a1b2c3d4e5f

	dead_attempt # and a retry on another node
	index 0 4 6 >"$B/$name.index"
	is_unpaired
	printf 'ccc\nd\n' >"$B/$name.data"
	holds "$B/$name" ccc
	blockfs rm "$A" --shuffle 0

	dead_attempt # and a retry that commits as Spark does
	printf 'eee\nf\n' >"$A/$name.data.$uuid"
	index 0 4 6 >"$A/$name.index.$uuid"
	mv "$A/$name.index"{".$uuid",}
	is_unpaired
	rm "$A/$name.data"
	mv "$A/$name.data"{".$uuid",}
	holds "$B/$name" eee
	blockfs rm "$A" --shuffle 0

	dead_attempt # and a retry that closes its index first
	exec {data}>"$A/$name.data"
	printf 'ggg\nh\n' >&"$data"
	index 0 4 6 >"$A/$name.index"
	is_unpaired
	exec {data}>&-
	holds "$B/$name" ggg
}

@test "each key goes to one partition, in order, whether or not the writer spills" {
	two_nodes
	set_level "$A" MEMORY_AND_DISK_SER
	seq 300000 | awk '{ print "key" $1 % 101, $1 }' >input
	mkdir spill
	write_map "$A" 0 4 <input
	TMPDIR=spill write_map "$B" 1 4 --buffer 1MiB <input
	is "$(names_in spill)" ""
	TMPDIR=missing fails_with missing write_map "$B" 2 4 --buffer 1MiB <input
	cmp "$A"/shuffle_0_{0,1}_0.data
	for partition in 0 1 2 3; do
		read_partition "$B" $partition 1 >part.$partition
		[[ -s part.$partition ]]
		sort --check --numeric-sort -k 2 part.$partition
	done
	sort --merge --numeric-sort -k 2 part.? | cmp - input
	is "$(awk '{ keys[FILENAME, $1] } END { for (key in keys) n++; print n }' part.?)" 101
}

@test "lines are bytes, and a key ends at a blank, the delimiter or the line ending" {
	two_nodes
	printf 'crlf 1\r\n\n\xff\xfe \x00\nlast' | write_map "$A" 0 1
	write_map "$A" 1 1 </dev/null
	read_partition "$B" 0 2 >got
	cmp got <(printf 'crlf 1\r\n\n\xff\xfe \x00\nlast\n')

	printf 'key 1\nkey\t2\nkey\r\nkey\nkey' | write_map "$A" 2 64
	printf 'a b::1\na b::2\na b\r\n' | write_map "$A" 3 64 --delimiter ::
	printf 'a b\t1\na b\t2\na b\t3\n' | write_map "$A" 4 64 --delimiter '\t'
	for map in 2 3 4; do
		is "$(od -An -v -w8 -tx8 "$B/shuffle_0_${map}_0.index" | uniq | wc -l)" 2 # one partition has it all
	done
}

@test "a line of 100 MB passes through a small buffer" {
	two_nodes
	input() { echo before && head -c 100MB /dev/zero && printf '\nafter\n'; }
	input | write_map "$A" 0 1 --buffer 1MiB
	read_partition "$B" 0 1 | cmp - <(input)
}

@test "a retry replaces the pair in one step, under a reader" {
	two_nodes
	seq 1000 >0.input
	seq 5000 7000 >1.input
	for attempt in 0 1; do
		write_map "$A" 0 2 <$attempt.input
		read_partition "$B" 1 1 >$attempt.want
	done
	for attempt in {1..30}; do write_map "$A" 0 2 <$((attempt % 2)).input; done 3>&- &
	writer=$!
	while kill -0 $writer 2>/dev/null; do
		read_partition "$B" 1 1 >got
		cmp -s got 0.want || cmp got 1.want
	done
	wait $writer
}

@test "a killed writer publishes nothing" {
	two_nodes
	echo old | write_map "$A" 0 1
	mkfifo input
	for map in 0 1; do
		blockfs shuffle write "$A" --shuffle 0 --map $map --partitions 1 --buffer 1MiB <input 3>&- &
		exec {feed}>input
		seq 400000 >&"$feed"
		end_with KILL $!
		exec {feed}>&-
	done
	prints old read_partition "$B" 0 1
	is "$(names_in "$B")" "$(echo shuffle_0_0_0.{data,index})"
}

@test "read waits for every map, and names one that never ran" {
	two_nodes
	echo second | write_map "$B" 1 1
	refuses_to_read "map 0 (shuffle_0_0" "$B" 0 2 --timeout 50ms
	is "$(outputs_in "$A" '[.map, .size, .holders, .problem // ""]' --shuffle 0 --maps 2)" '[[0,0,[],"missing"],[1,7,["b"],""]]'
	blockfs shuffle read "$B" --shuffle 0 --partition 0 --maps 2 >got 3>&- &
	any_thread_waits $!
	echo first | write_map "$A" 0 1
	wait $!
	holds got first second
	refuses_to_read "only 1 partitions" "$B" 1 2 --timeout 50ms
}

@test "read names a map whose only holder died, and takes a replicated one from its other holder" {
	two_nodes
	mkdir "$A/once" "$A/twice"
	set_level "$A/twice" DISK_ONLY_2
	for dir in once twice; do
		echo first | write_map "$A/$dir" 0 1
		echo second | write_map "$B/$dir" 1 1
	done
	is "$(outputs_in "$A/twice" .holders)" '[["a","b"],["a","b"]]'
	crash b
	fails_with "map 1" read_partition "$A/once" 0 2
	prints $'first\nsecond' read_partition "$A/twice" 0 2
	up b
	eventually 15 prints $'first\nsecond' read_partition "$A/once" 0 2
}
