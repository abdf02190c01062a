#!/usr/bin/env bats
# Locations, and reads of blocks that are on other nodes.

load cluster

# two_holders SIZE stores a block on a and b. Its reader, c, tries b first.
two_holders() {
	up a --rack far
	up b --rack near
	set_level "$A" DISK_ONLY_2
	put_atomic "$1" "$A/block"
	up c --rack near
}

# read_across COMMAND... runs a command in the middle of c's read from b.
read_across() {
	two_holders 64M
	{
		dd bs=1M count=1 iflag=fullblock status=none
		sent=$(figure_of b .sent)
		((sent > 0 && sent < 64 * MIB))
		"$@"
		cat
	} <"$C/block" >got
	cmp got "$L/block"
}

# A holder whose copy is bad may drop it or replace it, but must not stay listed with it.
has_whole_copy_or_no_location() {
	[[ $(replicas_of "$A/block") =~ ^a( c)?$ ]] || cmp "$L/block" "$(disk_copies b.state)"
}

@test "removing blocks frees their memory and disk on every node" {
	up a
	up b
	set_level "$A" MEMORY_AND_DISK_2
	put_atomic 4M "$A"/a{1,2,3}
	is "$(figure_of b .used)" "{\"memory\":$((12 * MIB)),\"disk\":$((12 * MIB))}"
	rm "$A"/a{1,2,3}
	for name in a1 a2 a3; do is_gone "$B/$name"; done
	is "$(figure_of a '.free.memory == .capacity.memory')" true
	eventually 10 prints '[0]' status_of a '[.nodes[] | .copies, .used[]] | unique'
	eventually 10 prints "" disk_copies b.state
}

@test "a remote read leaves a cached copy, which serves peers" {
	up a
	up b
	up c
	put_atomic 4M "$B/block"
	intact "$C/block"
	eventually 10 prints $'b memory,disk replica\nc memory cached' attribute "$A/block" locations
	intact "$C/block"
	is "$(figure_of c .received)" $((4 * MIB))
	down b
	intact "$A/block"
}

@test "small blocks that are fetched ahead are never stale, and are copies only once they are read" {
	up a
	up b
	for n in {100..199}; do echo "old $n" >"$A/$n"; done
	ls "$B" >/dev/null
	is "$(cat "$B"/1{9,0}{9..0})" "$(printf 'old %s\n' 1{9,0}{9..0})"
	eventually 10 prints true figure_of b '.received > 20 * 8'
	eventually 10 prints 20 figure_of b .copies
	for n in {110..119}; do echo "new $n" >"$A/$n"; done
	is "$(cat "$B"/11?)" "$(printf 'new %s\n' 11{0..9})"
	rm "$A"/1??
	eventually 15 prints '[0]' status_of a '[.nodes[] | .copies, .used[]] | unique'
}

@test "a cached copy is evicted first, and never displaces a replica" {
	up a
	up b --memory 10MiB
	set_level "$A" MEMORY_ONLY
	put_atomic 4M "$A/remote" "$B/a1"
	intact "$B/remote"
	put_atomic 4M "$B/a2"
	intact "$B"/{remote,a1,a2}
	eventually 10 prints "a memory replica" attribute "$B/remote" locations
}

@test "every location returns after the master restarts" {
	up a
	up b
	up c
	set_level "$A" MEMORY_ONLY
	put_atomic 4M "$B/in-memory"
	set_level "$A" DISK_ONLY_3
	put_atomic 4M "$B/on-disk"
	crash a
	up a
	eventually 15 prints "a b c" replicas_of "$A/on-disk"
	is "$(replicas_of "$A/in-memory")" b
	intact {"$A","$B","$C"}/{in-memory,on-disk}
}

@test "a live node that the master gave up on registers again" {
	up a
	up b
	put_atomic 4M "$B/block"
	freeze b
	eventually 15 prints '["b"]' status_of a .away
	is "$(replicas_of "$A/block")" ""
	thaw b
	eventually 15 prints b replicas_of "$A/block"
	intact "$A/block"
}

@test "holders are tried by host, then rack, then the rest" {
	up a --rack far
	up b --rack near
	up c --rack near --host shared
	set_level "$A" MEMORY_ONLY_3
	put_atomic 4M "$A"/{host,rack,rest}{1..4}
	up d --rack near --host shared
	replicated=$(figure_of a .sent)

	intact d/host{1..4}
	is "$(figure_of c .sent)" $((16 * MIB))
	down c
	intact d/rack{1..4}
	is "$(figure_of b .sent)" $((16 * MIB))
	down b
	intact d/rest{1..4}
	is "$(figure_of a .sent)" $((replicated + 16 * MIB))
}

@test "a disk copy on the same host needs no transfer" {
	up a
	up b --host a
	up c
	set_level "$A" DISK_ONLY
	put_atomic 16M "$A/block"
	intact "$B/block"
	is "$(figure_of b .received)" 0
	intact "$C/block"
	is "$(figure_of c .received)" $((16 * MIB))
}

@test "a read outlives a holder that stops" { read_across down b; }

@test "a read outlives a holder that is killed" { read_across crash b; }

@test "a read outlives a holder that hangs" { read_across freeze b; }

@test "a holder that has lost its file is passed over, and its location cleared" {
	two_holders 8M
	rm "$(disk_copies b.state)"
	intact "$C/block"
	eventually 10 has_whole_copy_or_no_location
}

@test "a holder with too few bytes is passed over, and its location cleared" {
	two_holders 8M
	truncate --size 5M "$(disk_copies b.state)"
	intact "$C/block"
	eventually 10 has_whole_copy_or_no_location
}

@test "a sole holder with too few bytes gives an error, not a short read" {
	up a
	up b
	put_atomic 8M "$A/block"
	truncate --size 5M "$(disk_copies a.state)"
	fails_with "Input/output error" cat "$B/block"
	fails_with "Input/output error" cat "$A/block"
}
