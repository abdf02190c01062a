# shellcheck shell=bash
# blockfs at its defaults: two nodes, the first with the master inside. The
# other contestants here each change one thing.

require_blockfs() {
	if [[ -z ${BLOCKFS-} ]]; then
		"${scripts:?}/build" >&2
		BLOCKFS=$scripts/../bin/blockfs
	fi
	[[ -f $BLOCKFS && -x $BLOCKFS ]] || die "BLOCKFS=$BLOCKFS is not a program"
	BLOCKFS=$(realpath "$BLOCKFS")
	export BLOCKFS
	# The functions that start nodes find the program on PATH.
	mkdir -p "$BENCH_WORK/bin"
	ln -sf "$BLOCKFS" "$BENCH_WORK/bin/blockfs"
	PATH=$BENCH_WORK/bin:$PATH
}

start_blockfs() {
	local level='' flags=()
	case ${stage:?} in
	memory) level=MEMORY_ONLY ;;
	copies) level=MEMORY_AND_DISK_2 ;;
	pressure)
		flags=(--memory "${budget:?}")
		add_contestant DISK_ONLY immediate a b DISK_ONLY
		;;
	esac
	mount_pair "${flags[@]}"
	add_contestant blockfs immediate a b $level
}

start_nonmaster() {
	mountpoint --quiet a || mount_pair
	add_contestant "writer not the master" immediate b a
}

# The stage's user namespace is what turns passthrough off.
start_handlers() {
	mount_pair
	add_contestant "no passthrough" immediate a b
}

start_masters() {
	mount_pair --master
	up c --master
	await matches 3 '"voter": *true' "$BLOCKFS" status --json a
	add_contestant "three masters" immediate a b
}

# Nodes encrypt whatever does not cross loopback, so b gets a network namespace.
start_tls() {
	local ip_of_a=198.51.100.1 ip_of_b=198.51.100.2
	cluster_in "$PWD"
	add_wired_netns b $ip_of_a $ip_of_b
	mount_node a --listen $ip_of_a:7740
	mount_node b --join $ip_of_a:7740
	await_mounts
	add_contestant TLS immediate a b
}

# mount_pair [FLAG...]
mount_pair() {
	cluster_in "$PWD"
	up a "$@"
	up b "$@"
	await_mounts
}

version_blockfs() {
	local version
	version=$("$BLOCKFS" --version)
	echo "blockfs ${version#blockfs }"
}
