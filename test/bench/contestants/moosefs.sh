# shellcheck shell=bash
# MooseFS at its defaults: a master, a chunkserver for each copy, and two clients.

# MooseFS refuses loopback. This address exists only in the benchmark's network
# namespace.
readonly moosefs_address=192.0.2.1

require_moosefs() {
	require "apt-get install moosefs-master moosefs-chunkserver moosefs-client" \
		mfsmaster mfschunkserver mfsmount mfssetgoal mfsfileinfo
}

start_moosefs() {
	ip link add name moose0 type veth peer name moose1
	ip address add "$moosefs_address/32" dev moose0
	ip link set moose0 up

	mkdir master
	printf 'MFSM NEW' >master/metadata.mfs
	echo "$moosefs_address / rw,alldirs,admin,maproot=0:0" >exports.cfg

	spawn_moosefs master master "EXPORTS_FILENAME = $PWD/exports.cfg"
	await listening 9421
	local n
	for n in $(seq "$(copies)"); do
		mkdir "chunkserver$n" "chunks$n"
		echo "$PWD/chunks$n" >"disks$n.cfg"
		spawn_moosefs chunkserver "chunkserver$n" "HDD_CONF_FILENAME = $PWD/disks$n.cfg" \
			"MASTER_HOST = $moosefs_address" "CSSERV_LISTEN_PORT = $((9421 + n))"
		await listening $((9421 + n))
	done
	spawn mfsmount -f -H "$moosefs_address" "$PWD/a"
	spawn mfsmount -f -H "$moosefs_address" "$PWD/b"
	await_mounts
	mfssetgoal "$(copies)" a >>log
	await matches "$(copies)" 'copy [0-9]+:' locate_new_moosefs_file
	add_contestant MooseFS immediate a b
}

locate_new_moosefs_file() {
	rm -f a/copies && echo >a/copies && mfsfileinfo a/copies
}

# spawn_moosefs SERVER DIR SETTING... runs as root, who alone may enter this
# directory.
spawn_moosefs() {
	printf '%s\n' "WORKING_USER = root" "WORKING_GROUP = root" "DATA_PATH = $PWD/$2" "${@:3}" >"$2.cfg"
	spawn "mfs$1" -f -c "$PWD/$2.cfg"
}

version_moosefs() {
	mfsmaster -v | awk '{ print "MooseFS", $2; exit }'
}
