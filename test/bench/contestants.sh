# shellcheck shell=bash source-path=SCRIPTDIR
# The contestants, and what they need to start. Each file in contestants/ is a
# product: require_PRODUCT makes sure that it can run, and version_PRODUCT
# describes it. start_CONTESTANT sets it up for $stage and calls `enter`. It runs
# in the product's directory, which holds the mount points a and b. Nothing ever
# has to stop.

# shellcheck source=contestants/backing.sh
source "${BASH_SOURCE[0]%.sh}/backing.sh"
# shellcheck source=contestants/blockfs.sh
source "${BASH_SOURCE[0]%.sh}/blockfs.sh"
# shellcheck source=contestants/moosefs.sh
source "${BASH_SOURCE[0]%.sh}/moosefs.sh"
# shellcheck source=contestants/seaweedfs.sh
source "${BASH_SOURCE[0]%.sh}/seaweedfs.sh"

readonly start_seconds=60

die() {
	echo "bench: $*" >&2
	exit 1
}

# require ADVICE PROGRAM... fails with ADVICE unless every PROGRAM is on PATH.
require() {
	local program
	for program in "${@:2}"; do
		command -v "$program" >/dev/null ||
			die "$program is not on PATH: $1, or leave it out with --only"
	done
}

product_of() {
	case $1 in
	shm) echo backing ;;
	nonmaster | tls | handlers | masters) echo blockfs ;;
	*) echo "$1" ;;
	esac
}

# enter NAME KIND A B [LEVEL] adds a contestant to the roster; see roster.go.
enter() {
	printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$2" "$PWD/$3" "$PWD/$4" "${5-}" >>"${roster:?}"
}

# copies prints how many copies of a block this stage asks for.
copies() {
	if [[ ${stage:?} == copies ]]; then echo 2; else echo 1; fi
}

# spawn COMMAND... starts a server that stays in the foreground.
spawn() {
	"$@" >>log 2>&1 &
}

# await COMMAND... returns once COMMAND succeeds.
await() {
	local deadline=$((SECONDS + start_seconds))
	until "$@" &>/dev/null; do
		if ((SECONDS > deadline)); then
			tail -n 20 log >&2
			die "${PWD##*/} did not start: '$*' still fails after $start_seconds s"
		fi
		sleep 0.1
	done
}

listening() {
	[[ $(ss -Hltn "sport = $1") ]]
}

# matches COUNT PATTERN COMMAND... succeeds if COMMAND prints PATTERN so many times.
matches() {
	(($("${@:3}" | grep -oE "$2" | wc -l) == $1))
}

# await_mounts returns once a and b are mounted and their servers take data, so
# that no round pays for the start.
await_mounts() {
	local mount
	for mount in a b; do
		await mountpoint "$mount"
		await dd if=/dev/urandom of="$mount/probe-$mount" bs=64K count=1 conv=fsync
	done
}
