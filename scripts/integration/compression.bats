#!/usr/bin/env bats
# The compressed levels.

load cluster

# put_text SIZE PATH is put_random with bytes that compress, and differ from line to line.
put_text() {
	seq -f 'the quick brown fox jumps over lazy dog number %.0f' inf | head -c "$1" >"$L/${2##*/}"
	cp "$L/${2##*/}" "$2"
}

is_compressed() { at_most "$(block_of "$1" .stored)" $(($(stat -c %s "$1") / 2)); }
is_raw() { is "$(block_of "$1" '.stored // .size')" "$(stat -c %s "$1")"; }

@test "12 MiB of text fits in 10 MiB, is sent small, and any range of it reads right" {
	up a --memory 10MiB
	up b
	set_level "$A" MEMORY_ONLY_SER
	put_text 12M "$A/text"
	is "$(stat -c %s "$A/text" "$B/text" | uniq)" $((12 * MIB))
	is "$(copies_of "$A/text")" "a memory replica"
	is_compressed "$A/text"
	intact "$B/text"
	at_most "$(figure_of b .received)" "$(block_of "$A/text" .stored)"
	up c
	for node in "$A" "$C"; do
		py '
			import random
			random.seed(1)
			want, file = open(other, "rb").read(), os.open(path, os.O_RDONLY)
			edges = [(1 << bits) - 1 for bits in range(12, 24)] + [len(want) - 1, len(want)]
			for start in edges + random.sample(range(len(want)), 30):
			    length = random.randrange(2, 300_000)
			    assert os.pread(file, length, start) == want[start:start + length], start
			for sharing in mmap.MAP_PRIVATE, mmap.MAP_SHARED:
			    assert mmap.mmap(file, 0, sharing, mmap.PROT_READ)[:] == want
		' "$node/text" "$L/text"
	done
}

@test "a compressed block takes appends, edits and truncation, and is raw if it does not shrink" {
	two_nodes
	set_level "$A" OFF_HEAP
	put_text 3M "$A/text"
	for file in "$L/text" "$B/text"; do
		append_to "$file" more
		overwrite_at "$file" $((MIB - 2)) edited
	done
	intact "$A/text"
	truncate -s 2000001 "$L/text" "$A/text"
	intact "$B/text"
	is_compressed "$A/text"

	put_random 2M "$A/noise"
	put_random 0 "$A/empty"
	is_raw "$A/noise"
	intact "$B/noise" "$B/empty"
}

@test "replicas are compressed, and survive a crash" {
	two_nodes
	set_level "$A" MEMORY_AND_DISK_SER_2
	set_atomic "$A" 1
	put_text 5M "$B/text"
	is "$(replicas_of "$A/text")" "a b"
	for state in a.state b.state; do at_most "$(stat -c %s "$(disk_copies $state)")" $((2 * MIB)); done
	down b
	crash a
	up a
	intact "$A/text"
	is_compressed "$A/text"
}

@test "a change of level converts either way, under an open reader" {
	two_nodes
	put_text 5M "$A/text"
	before=$(stat -c '%i %s %y' "$B/text")
	for level in MEMORY_AND_DISK_SER_2 DISK_ONLY MEMORY_ONLY_SER MEMORY_ONLY_2; do
		exec {reader}<"$A/text"
		set_level "$B/text" $level
		if [[ $level == *SER* ]]; then is_compressed "$A/text"; else is_raw "$A/text"; fi
		intact "$A/text" "$B/text"
		cmp "$L/text" - <&"$reader"
		exec {reader}<&-
		prints "$before" stat -c '%i %s %y' "$B/text"
	done
}
