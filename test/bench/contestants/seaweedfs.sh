# shellcheck shell=bash
# SeaweedFS at its defaults: master, volume server and filer in one process, and
# two clients. A second copy has a second volume server.

require_seaweedfs() {
	require "run 'micromamba create -p DIR -c conda-forge seaweedfs' and add DIR/bin to PATH" weed
}

start_seaweedfs() {
	mkdir data1 data2 cache-a cache-b
	# A master that is told it has no peers starts without waiting for an election.
	spawn_seaweedfs server -dir=/tmp/data1 -master.telemetry=false -master.peers=none -filer \
		-master.defaultReplication="00$(($(copies) - 1))"
	if (($(copies) == 2)); then
		await listening 19333 # the master's gRPC port
		spawn_seaweedfs volume -dir=/tmp/data2 -port=8081 -master=127.0.0.1:9333
	fi
	await listening 18888 # the filer's gRPC port
	local mount
	for mount in a b; do
		spawn weed -logtostderr mount -dir="$PWD/$mount" -filer=127.0.0.1:8888 \
			-cacheDir="$PWD/cache-$mount" -localSocket="$mount.sock"
	done
	await_mounts
	await matches "$(copies)" 'data[12]' seaweedfs_servers_with_data
	add_contestant SeaweedFS eventual a b
}

# A server puts sockets at fixed paths in /tmp, so this directory is its /tmp.
spawn_seaweedfs() {
	spawn unshare --mount sh -c 'mount --bind . /tmp && exec "$@"' - weed "$@" -ip=127.0.0.1
}

seaweedfs_servers_with_data() {
	find data1 data2 -name '*.dat' -size +63k -printf '%h\n' | uniq
}

version_seaweedfs() {
	weed version 2>/dev/null | awk '/^version/ { print "SeaweedFS", $3 }'
}
