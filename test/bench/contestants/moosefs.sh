# shellcheck shell=bash
# MooseFS at its defaults: one master, and a chunkserver and a client on each worker. Storage classes
# put a first copy on the writer's host, a, and a second on b.

require_moosefs() { "${scripts:?}/setup" moosefs; }

start_moosefs() {
	local host master
	master=$(address_of m1)
	mkdir master
	printf 'MFSM NEW' >master/metadata.mfs
	echo "* / rw,alldirs,admin,maproot=0:0" >exports.cfg
	spawn_moosefs m1 master master "EXPORTS_FILENAME = $PWD/exports.cfg"
	await listening m1 9421
	for host in a b; do
		mkdir "chunkserver-$host" "chunks-$host"
		echo "$PWD/chunks-$host" >"disks-$host.cfg"
		spawn_moosefs $host chunkserver "chunkserver-$host" "HDD_CONF_FILENAME = $PWD/disks-$host.cfg" \
			"MASTER_HOST = $master" "LABELS = ${host^}"
		spawn $host mfsmount -f -H "$master" "$PWD/$host"
	done
	await_mounts
	set_moosefs_class a one A
	set_moosefs_class a/two-copies two A,B
	await moosefs_stores_on a "$(address_of a)"
	await moosefs_stores_on a/two-copies "$(address_of a) $(address_of b)"
	add_contestant MooseFS immediate a b two-copies
}

# set_moosefs_class DIR CLASS LABELS
set_moosefs_class() {
	mkdir -p "$1"
	in_netns a mfsscadmin "$PWD/a" create -K "$3" "$2" >>log
	in_netns a mfssetsclass "$2" "$1" >>log
}

# moosefs_stores_on DIR ADDRESSES succeeds if a new file's copies are there, and nowhere else.
moosefs_stores_on() {
	write_probe "$1/probe"
	[[ $(in_netns a mfsfileinfo "$1/probe" | grep -oP 'copy \d+: \K[\d.]+' | sort | xargs) == "$2" ]]
}

# spawn_moosefs HOST SERVER DIR SETTING... runs as root, who alone may enter this
# directory.
spawn_moosefs() {
	printf '%s\n' "WORKING_USER = root" "WORKING_GROUP = root" "DATA_PATH = $PWD/$3" "${@:4}" >"$3.cfg"
	spawn "$1" "mfs$2" -f -c "$PWD/$3.cfg"
}

version_moosefs() {
	mfsmaster -v | awk '{ print "MooseFS", $2; exit }'
}
