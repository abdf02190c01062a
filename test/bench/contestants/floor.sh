# shellcheck shell=bash
# The bare program in test/bench/floor: a leader, two followers, and a holder of second copies on b.

require_floor() { :; }

start_floor() {
	spawn_floor m2 follower
	spawn_floor m3 follower
	spawn_floor m1 leader --first "$(address_of m2):7000" --second "$(address_of m3):7000"
	spawn_floor b peer
	mkdir data-a
	spawn a "${programs:?}/floor" mount --leader "$(address_of m1):7000" --peer "$(address_of b):7000" --data data-a a b
	await_mounts
	make_level a/two-copies MEMORY_AND_DISK_2
	add_contestant floor immediate a b two-copies
}

# spawn_floor HOST SERVER [FLAG...]
spawn_floor() {
	mkdir "data-$1"
	spawn "$1" "${programs:?}/floor" "${@:2}" --listen :7000 --data "data-$1"
	await listening "$1" 7000
}

version_floor() { :; }
