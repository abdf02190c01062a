# shellcheck shell=bash source-path=SCRIPTDIR
# The contestants of scripts/bench. Each file in contestants/ is a product: require_PRODUCT makes
# sure that it can run, and version_PRODUCT describes it. start_CONTESTANT starts it on the hosts of
# hosts.sh, and calls add_contestant. It runs in a subshell, in a directory of its own that holds the
# mount points a and b. Nothing has to be stopped, since a stage's namespaces end with it.

# shellcheck source=contestants/backing.sh
source "${BASH_SOURCE[0]%.sh}/backing.sh"
# shellcheck source=contestants/blockfs.sh
source "${BASH_SOURCE[0]%.sh}/blockfs.sh"
# shellcheck source=contestants/floor.sh
source "${BASH_SOURCE[0]%.sh}/floor.sh"
# shellcheck source=contestants/moosefs.sh
source "${BASH_SOURCE[0]%.sh}/moosefs.sh"
# shellcheck source=contestants/seaweedfs.sh
source "${BASH_SOURCE[0]%.sh}/seaweedfs.sh"

readonly start_seconds=60

product_of() {
	case $1 in
	shm) echo backing ;;
	handlers) echo blockfs ;;
	*) echo "$1" ;;
	esac
}

# add_contestant NAME SHARING A B [LEVEL...] adds a line to the file that contestant.go reads. A level
# is a directory in A.
add_contestant() {
	local IFS=$'\t' fields=("$1" "$2" "$PWD/$3" "$PWD/$4" "${@:5}")
	echo "${fields[*]}" >>"${contestants_file:?}"
}

# make_level DIR LEVEL makes a directory with a level of blockfs.
make_level() {
	mkdir -p "$1"
	setfattr -n user.blockfs.level -v "$2" "$1"
}

# spawn HOST COMMAND... starts a server that stays in the foreground.
spawn() {
	in_netns "$@" >>log 2>&1 &
}

# await COMMAND... returns once COMMAND succeeds.
await() {
	eventually $start_seconds "$@" &>/dev/null && return
	[[ ! -e log ]] || tail -n 20 log >&2
	die "${PWD##*/} did not start: '$*' still fails after $start_seconds s"
}

# listening HOST PORT
listening() {
	[[ $(in_netns "$1" ss -Hltn "sport = $2") ]]
}

# matches COUNT PATTERN COMMAND... succeeds if COMMAND prints PATTERN exactly COUNT times.
matches() {
	(($("${@:3}" | grep -oE "$2" | wc -l) == $1))
}

# await_mounts returns once a and b are mounted and their servers take data, so
# that no round pays for the start.
await_mounts() {
	local mount
	for mount in a b; do
		await mountpoint "$mount"
		await write_probe "$mount/probe-$mount"
	done
}

write_probe() {
	rm -f "$1" && dd if=/dev/urandom of="$1" bs=64K count=1 conv=fsync
}
