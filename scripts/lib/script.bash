# Failing and waiting, for the scripts and the shell tests.

# die MESSAGE ends a script.
die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# fail MESSAGE fails as a command does.
fail() {
	echo "$*" >&2
	return 1
}

# eventually SECONDS COMMAND... repeats a command until it succeeds. Only the
# errors of its last try are shown.
eventually() {
	local deadline=$((SECONDS + $1))
	shift
	until "$@" 2>/dev/null; do
		((SECONDS <= deadline)) || { "$@" && return; } || fail "still false: $*" || return
		sleep 0.02
	done
}
