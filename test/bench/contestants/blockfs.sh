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
}

start_blockfs() {
	local level='' flags=()
	case ${stage:?} in
	memory) level=MEMORY_ONLY ;;
	copies) level=MEMORY_AND_DISK_2 ;;
	pressure)
		flags=(--memory "${budget:?}")
		enter DISK_ONLY immediate a b DISK_ONLY
		;;
	esac
	mount_pair "${flags[@]}"
	enter blockfs immediate a b $level
}

start_nonmaster() {
	mountpoint --quiet a || mount_pair
	enter "writer not the master" immediate b a
}

# The stage's user namespace is what turns passthrough off.
start_handlers() {
	mount_pair
	enter "no passthrough" immediate a b
}

start_masters() {
	mount_pair --master
	mkdir c
	mount_node c --host three --join 127.0.0.1:7740 --master
	await matches 3 '"voter": *true' "$BLOCKFS" status --json a
	enter "three masters" immediate a b
}

# Nodes encrypt whatever does not cross loopback, so b gets a network namespace.
start_tls() {
	local one=198.51.100.1 two=198.51.100.2 there=(nsenter --net="$PWD/network")
	touch network
	unshare --net=network ip link set lo up
	ip link add wire type veth peer name wire netns "$PWD/network"
	ip address add $one/24 dev wire
	ip link set wire up
	"${there[@]}" ip address add $two/24 dev wire
	"${there[@]}" ip link set wire up

	mount_node a --host one --listen $one:7740
	local launcher=("${there[@]}")
	mount_node b --host two --join $one:7740
	await_mounts
	enter TLS immediate a b
}

# Distinct hosts make a remote read cross TCP, as it does between machines.
mount_pair() {
	mount_node a --host one "$@"
	mount_node b --host two --join 127.0.0.1:7740 "$@"
	await_mounts
}

# mount_node DIR FLAG... runs under the caller's launcher, if it has one.
mount_node() {
	"${launcher[@]}" "$BLOCKFS" mount "$PWD/$1" --state-dir "$PWD/state-$1" --secret-file "$PWD/secret" "${@:2}" >>log
}

version_blockfs() {
	local version
	version=$("$BLOCKFS" --version)
	echo "blockfs ${version#blockfs }"
}
