# shellcheck shell=bash source-path=SCRIPTDIR
# The contestants of scripts/bench. Each file in contestants/ is a product: require_PRODUCT makes
# sure that it can run, and version_PRODUCT describes it. start_CONTESTANT starts it for $stage, and
# calls add_contestant. It runs in the product's directory, which holds the mount points a and b.
# Nothing has to be stopped, since a stage's namespaces end with it.

# shellcheck source=contestants/backing.sh
source "${BASH_SOURCE[0]%.sh}/backing.sh"
# shellcheck source=contestants/blockfs.sh
source "${BASH_SOURCE[0]%.sh}/blockfs.sh"
# shellcheck source=contestants/moosefs.sh
source "${BASH_SOURCE[0]%.sh}/moosefs.sh"
# shellcheck source=contestants/seaweedfs.sh
source "${BASH_SOURCE[0]%.sh}/seaweedfs.sh"

readonly start_seconds=60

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

# add_contestant NAME SHARING A B [LEVEL] adds a line to the file that contestant.go reads.
add_contestant() {
	printf '%s\t%s\t%s\t%s\t%s\n' "$1" "$2" "$PWD/$3" "$PWD/$4" "${5-}" >>"${contestants_file:?}"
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
	eventually $start_seconds "$@" &>/dev/null && return
	[[ ! -e log ]] || tail -n 20 log >&2
	die "${PWD##*/} did not start: '$*' still fails after $start_seconds s"
}

listening() {
	[[ $(ss -Hltn "sport = $1") ]]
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
		await dd if=/dev/urandom of="$mount/probe-$mount" bs=64K count=1 conv=fsync
	done
}
