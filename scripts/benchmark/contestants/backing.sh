# shellcheck shell=bash
# The filesystem that holds every contestant's data, used directly.

require_backing() { :; }

start_backing() {
	enter "$(filesystem_type), no FUSE" backing immediate a a
}

version_backing() {
	echo "data on $(filesystem_type)"
}

filesystem_type() {
	df --output=fstype . | tail -1
}
