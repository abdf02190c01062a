# shellcheck shell=bash
# blockfs at its defaults: two nodes, the first with the master inside.

require_blockfs() {
	if [[ -z ${BLOCKFS-} ]]; then
		"${scripts:?}/build" >&2
		BLOCKFS=$scripts/../bin/blockfs
	fi
	[[ -f $BLOCKFS && -x $BLOCKFS ]] || die "BLOCKFS=$BLOCKFS is not a program"
	BLOCKFS=$(realpath "$BLOCKFS")
	export BLOCKFS
}

start_blockfs() {
	# Distinct hosts make a remote read cross TCP, as it does between machines.
	mount_node a --host one
	mount_node b --host two --join 127.0.0.1:7740
	await_mounts
	enter blockfs subject immediate a b
	enter "blockfs, writer not the master" subject immediate b a
}

mount_node() {
	"$BLOCKFS" mount "$PWD/$1" --state-dir "$PWD/state-$1" --secret-file "$PWD/secret" "${@:2}" >>log
}

version_blockfs() {
	local version
	version=$("$BLOCKFS" --version)
	echo "blockfs ${version#blockfs }"
}
