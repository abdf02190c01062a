# shellcheck shell=bash
# Filesystems without FUSE.

require_backing() { :; }

# The filesystem that holds every contestant's data. Its b takes the bare copy
# over TCP, and is like the memory tier that a remote read fills.
start_backing() {
	mount -t tmpfs -o huge=within_size tmpfs b
	enter backing local a b
}

# A tmpfs with the defaults, as /dev/shm is, but one that goes with the stage.
start_shm() {
	mount -t tmpfs tmpfs a
	enter /dev/shm local a a
}

version_backing() { :; }
