# Runs real nodes for the shell tests and the scripts, as test/cluster does for Go.
#
# Call cluster_in first. Node NAME is then mounted on $WORK/NAME, and has its state
# in $WORK/NAME.state. It is on a host called NAME, so it reads the other nodes'
# copies over TCP, as it would between machines. A flag that the caller gives overrides
# these. The program is the first blockfs on PATH.

# shellcheck source-path=SCRIPTDIR source=script.bash
source "${BASH_SOURCE[0]%/*}/script.bash"

# The first node of a cluster listens here, unless it is told otherwise.
FOUNDER_ADDRESS=127.0.0.1:7740

# cluster_in DIR has the functions below keep their nodes and their secret in an
# existing directory, whose path is absolute.
cluster_in() {
	WORK=$1 FOUNDER=
	export BLOCKFS_SECRET_FILE=$WORK/secret
}

# up NAME [FLAG...] starts a node, or starts it again, and returns once it is ready.
# The first node founds the cluster, and the others join it.
up() {
	local join=()
	[[ ${FOUNDER:=$1} == "$1" ]] || join=(--join "$FOUNDER_ADDRESS")
	mount_node "$1" "${join[@]}" "${@:2}"
}

# mount_node NAME [FLAG...] is up, but leaves --join to the caller. The node runs in
# its network namespace if it has one, and under the command that CONFINED names, if any.
mount_node() {
	local name=$1 enter=()
	shift
	[[ ! -e $WORK/netns/$name ]] || enter=(nsenter --net="$WORK/netns/$name")
	mkdir -p "$WORK/$name" 2>/dev/null || true # a dead mount may be there
	"${CONFINED:-command}" "${enter[@]}" blockfs mount "$WORK/$name" \
		--name "$name" --host "$name" --state-dir "$WORK/$name.state" "$@"
}

# serve_node NAME [FLAG...] starts a node that has no mount, as process $!. It
# does not wait for the node to be ready.
serve_node() {
	: "${FOUNDER:=$1}"
	mkdir -m 700 "$WORK/$1.state"
	blockfs serve --name "$1" --host "$1" --state-dir "$WORK/$1.state" "${@:2}" &>"$WORK/$1.state/log" 3>&- &
}

# down NAME unmounts a node, and waits for it to exit.
down() {
	local pid
	pid=$(pid_of "$1")
	umount "$WORK/$1"
	eventually 15 has_exited "$pid"
}

# terminate NAME sends a node SIGTERM, and waits for it to exit.
terminate() { stop_with TERM 30 "$1"; }

# crash NAME kills a node, and leaves its dead mount.
crash() { stop_with KILL 15 "$1"; }

# stop_with SIGNAL SECONDS NAME
stop_with() {
	local pid
	pid=$(pid_of "$3")
	kill -s "$1" "$pid"
	eventually "$2" has_exited "$pid"
}

# freeze NAME makes a node hang, until thaw NAME.
# Its threads go on until one of them has had the time to take the signal, so this waits for that.
freeze() {
	local pid
	pid=$(pid_of "$1")
	kill -STOP "$pid"
	eventually 15 has_stopped_thread "$pid"
}

has_stopped_thread() { grep -qs '^State:.T' /proc/"$1"/task/*/status; }

thaw() { kill -CONT "$(pid_of "$1")"; }

pid_of() { pgrep --oldest --full "blockfs (mount|serve) .*--state-dir $WORK/$1\.state( |$)"; }
is_stopped() { ! pid_of "$1" >/dev/null; }

# has_exited PID becomes true later than is_stopped, because an exiting process
# loses its command line before it closes its files.
has_exited() { [[ ! -e /proc/$1 ]]; }

# log_is_clean NAME fails if a node has logged a crash, a data race or a fatal error.
log_is_clean() { ! grep -qE '^(panic|fatal error|blockfs: error)|DATA RACE' "$WORK/$1.state/log"; }

# add_netns NAME gives a node a network namespace, with only loopback. The namespace
# lasts as long as the mount on $WORK/netns/NAME.
add_netns() {
	mkdir -p "$WORK/netns"
	touch "$WORK/netns/$1"
	unshare --net="$WORK/netns/$1" ip link set lo up
}

# in_netns NAME COMMAND...
in_netns() { nsenter --net="$WORK/netns/$1" "${@:2}"; }

# add_wired_netns NAME IP_HERE IP_THERE is add_netns, with a link to this namespace.
# The device at each end is called wire.
add_wired_netns() {
	add_netns "$1"
	ip link add wire type veth peer name wire netns "$WORK/netns/$1"
	ip address add "$2/24" dev wire
	ip link set wire up
	in_netns "$1" ip address add "$3/24" dev wire
	in_netns "$1" ip link set wire up
}

# CONFINED may name one of the two commands below, which run a node as containers do.

# without_ptrace COMMAND... runs a command without CAP_SYS_PTRACE.
without_ptrace() { setpriv --bounding-set -sys_ptrace --inh-caps -sys_ptrace "$@"; }

# in_pid_namespace COMMAND... starts a node that cannot see this namespace's processes,
# though they see its mount. Its PID namespace ends when it does.
in_pid_namespace() {
	local status=$WORK/started.$RANDOM
	if ! mountpoint -q "$WORK"; then
		mount --bind "$WORK" "$WORK" && mount --make-shared "$WORK" && cd "$WORK" || return
	fi
	# The command goes by standard input, so that pid_of does not find it among these arguments.
	# shellcheck disable=SC2016 # for the inner shell
	printf '%s\0' "$@" | unshare --pid --mount-proc --propagation unchanged --kill-child bash -c '
		xargs -0 env; echo $? >"$0"
		exec tail --sleep-interval 0.05 --pid "$(pgrep -x blockfs || echo 2)" -f /dev/null' "$status" 3>&- &
	eventually 90 test -s "$status" && return "$(<"$status")"
}
