# shellcheck shell=bash
# Filesystems without FUSE.

require_backing() { :; }

# The filesystem that holds every contestant's data. Its b receives the bare copy over TCP, and is a
# tmpfs like the memory tier that a remote read fills.
start_backing() {
	mount -t tmpfs -o huge=within_size tmpfs b
	add_contestant backing local a b
}

# A tmpfs with the defaults, as /dev/shm is, but one that goes with the stage.
start_shm() {
	mount -t tmpfs tmpfs a
	add_contestant /dev/shm local a a
}

version_backing() { :; }
