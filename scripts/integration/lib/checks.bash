# Checks on values and commands. Each says what it got when it fails.

# is GOT WANT
is() { [[ $1 == "$2" ]] || fail "got '$1', want '$2'"; }

# at_most GOT LIMIT
at_most() { (($1 <= $2)) || fail "got $1, want at most $2"; }

# prints TEXT COMMAND... checks that a command succeeds, and that TEXT is all that
# it prints on standard output and standard error.
prints() {
	local want=$1 got
	shift
	got=$("$@" 2>&1) || fail "$* failed: $got" || return
	is "$got" "$want"
}

# fails_with TEXT COMMAND... checks that a command fails, with TEXT in its standard error.
fails_with() {
	local text=$1 said
	shift
	if said=$("$@" 2>&1 >/dev/null); then
		fail "succeeded, but should have said '$text': $*"
	else
		[[ $said == *"$text"* ]] || fail "said '$said', want '$text': $*"
	fi
}
