# shellcheck shell=bash
# SeaweedFS at its defaults: master and filer in one process, and a volume server and a client on each
# worker. Each worker is a data centre, so that a first copy stays on the writer's host.

require_seaweedfs() {
	"${scripts:?}/setup" seaweedfs
	PATH=$PATH:$scripts/../bin/seaweedfs/bin
}

start_seaweedfs() {
	local host master
	master=$(address_of m1)
	mkdir meta {data,cache}-{a,b}
	touch weed
	mount --bind "$(command -v weed)" weed
	# A master that is told it has no peers starts without waiting for an election.
	spawn_seaweedfs m1 server -dir=/tmp/meta -master.telemetry=false -master.peers=none -filer -volume=false
	await listening m1 19333 # the master's gRPC port
	for host in a b; do
		# The default of 8 volumes is too few for two kinds of replication.
		spawn_seaweedfs $host volume -dir=/tmp/data-$host -master="$master:9333" -dataCenter=$host -max=32
	done
	await listening m1 18888 # the filer's gRPC port
	for host in a b; do
		spawn $host weed -logtostderr mount -dir="$PWD/$host" -filer="$master:8888" -dataCenter=$host \
			-cacheDir="$PWD/cache-$host" -localSocket="$host.sock"
	done
	await_mounts
	mkdir a/two-copies
	in_netns a weed shell -master="$master:9333" -filer="$master:8888" &>>log \
		<<<'fs.configure -locationPrefix=/two-copies/ -replication=100 -apply'
	await seaweedfs_stores_on a data-a
	await seaweedfs_stores_on a/two-copies "data-a data-b"
	add_contestant SeaweedFS eventual a b two-copies
}

# spawn_seaweedfs HOST SERVER FLAG... gives the server this directory as its /tmp, where it puts
# sockets at fixed paths. That could hide the program, so the program is mounted here too.
spawn_seaweedfs() {
	spawn "$1" unshare --mount sh -c 'mount --rbind . /tmp && exec /tmp/weed "$@"' - "${@:2}" -ip="$(address_of "$1")"
}

# seaweedfs_stores_on DIR SERVERS succeeds if a new file's bytes go to these servers, and no others.
seaweedfs_stores_on() {
	local text=probe-$SRANDOM
	echo "$text" >"$1/probe"
	[[ $(grep -rlF --include '*.dat' "$text" data-? | cut -d/ -f1 | xargs) == "$2" ]]
}

version_seaweedfs() {
	weed version 2>/dev/null | awk '/^version/ { print "SeaweedFS", $3 }'
}
