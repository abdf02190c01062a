# shellcheck shell=bash
# SeaweedFS at its defaults: master, volume server and filer in one process, and
# two clients.

require_seaweedfs() {
	require "run 'micromamba create -p DIR -c conda-forge seaweedfs' and add DIR/bin to PATH" weed
}

start_seaweedfs() {
	mkdir data cache-a cache-b
	# The server puts sockets at fixed paths in /tmp, so this directory is its /tmp.
	spawn unshare --mount sh -c 'mount --bind . /tmp && exec "$@"' - \
		weed server -dir=/tmp/data -ip=127.0.0.1 -master.telemetry=false -filer
	await listening 18888 # the filer's gRPC port
	local mount
	for mount in a b; do
		spawn weed -logtostderr mount -dir="$PWD/$mount" -filer=127.0.0.1:8888 \
			-cacheDir="$PWD/cache-$mount" -localSocket="$mount.sock"
	done
	await_mounts
	enter SeaweedFS peer eventual a b
}

version_seaweedfs() {
	weed version 2>/dev/null | awk '/^version/ { print "SeaweedFS", $3 }'
}
