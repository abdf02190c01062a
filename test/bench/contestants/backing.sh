# shellcheck shell=bash
# Filesystems without FUSE.

require_backing() { :; }

# The filesystem that holds every contestant's data.
start_backing() {
	add_contestant backing local a a
}

# A tmpfs with the defaults, as /dev/shm is, but one that goes with the stage.
start_shm() {
	mount -t tmpfs tmpfs a
	mkdir a/memory-only
	add_contestant /dev/shm local a a memory-only
}

version_backing() { :; }
