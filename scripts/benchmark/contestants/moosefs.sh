# shellcheck shell=bash
# MooseFS at its defaults: a master, one chunkserver and two clients.

# MooseFS refuses loopback. This address exists only in the benchmark's network
# namespace.
readonly moosefs_address=192.0.2.1

require_moosefs() {
	require "apt-get install moosefs-master moosefs-chunkserver moosefs-client" \
		mfsmaster mfschunkserver mfsmount mfssetgoal
}

start_moosefs() {
	ip link add name moose0 type veth peer name moose1
	ip address add "$moosefs_address/32" dev moose0
	ip link set moose0 up

	mkdir master chunkserver chunks
	printf 'MFSM NEW' >master/metadata.mfs
	echo "$moosefs_address / rw,alldirs,admin,maproot=0:0" >exports.cfg
	echo "$PWD/chunks" >disks.cfg

	spawn_moosefs master "EXPORTS_FILENAME = $PWD/exports.cfg"
	await listening 9421
	spawn_moosefs chunkserver "HDD_CONF_FILENAME = $PWD/disks.cfg" "MASTER_HOST = $moosefs_address"
	await listening 9422
	spawn mfsmount -f -H "$moosefs_address" "$PWD/a"
	spawn mfsmount -f -H "$moosefs_address" "$PWD/b"
	await_mounts
	mfssetgoal 1 a >>log
	enter MooseFS peer immediate a b
}

# spawn_moosefs SERVER SETTING... runs as root, who alone may enter this
# directory.
spawn_moosefs() {
	printf '%s\n' "WORKING_USER = root" "WORKING_GROUP = root" "DATA_PATH = $PWD/$1" "${@:2}" >"$1.cfg"
	spawn "mfs$1" -f -c "$PWD/$1.cfg"
}

version_moosefs() {
	mfsmaster -v | awk '{ print "MooseFS", $2; exit }'
}
