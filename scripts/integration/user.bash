# What the tests of file semantics add to the cluster: checks on files and
# errors, and processes that stop halfway.

load cluster

export LC_ALL=C.UTF-8 # errors are matched by their text

two_nodes() { up a && up b; }

# holds FILE LINE... checks a file's exact content.
holds() {
	local file=$1 text
	shift
	text=$(cat "$file" && echo .) && is "$text" "$( (($# == 0)) || printf '%s\n' "$@" && echo .)"
}

is_absent() { fails_with "No such file" stat "$1"; }
write_to() { echo "$2" >"$1"; }
append_to() { echo "$2" >>"$1"; }

# overwrite_at FILE OFFSET TEXT
overwrite_at() { printf %s "$3" | dd of="$1" seek="$2" oflag=seek_bytes conv=notrunc status=none; }

# random SIZE
random() { head -c "$1" /dev/urandom; }

# sample_tree DIR [BLOCK] makes a small tree with awkward names, modes, times and links.
sample_tree() {
	mkdir -p "$1/deep/er" "$1/bare"
	seq 20000 >"$1/deep/numbers"
	random 5M >"$1/${2:-rdd_1_1}"
	echo odd >"$1/deep/er/"$'naïve -name\n\xff'
	touch "$1/.nothing"
	ln -s deep/numbers "$1/link"
	ln -s /nowhere "$1/dangling"
	setfattr -n user.colour -v green "$1/deep/numbers" "$1/bare"
	chmod 440 "$1/deep/numbers"
	chmod 711 "$1/deep"
	find "$1" -exec touch --no-dereference --date '2001-02-03 04:05:06.123456789' {} +
}

# same_tree DIR DIR compares content, and all that describe_tree shows.
same_tree() { diff -r --no-dereference "$1" "$2" && diff -a <(describe_tree "$1") <(describe_tree "$2"); }

describe_tree() (
	cd "$1" || return
	find . -printf '%p %y %m %U:%G %T@ %l\n' | sort
	find . -print0 | sort -z | xargs -0 getfattr --no-dereference --dump
)

# py CODE PATH... runs Python, with the names that snippet.py provides.
py() { python3 "$BATS_TEST_DIRNAME/snippet.py" "$@"; }

# start CODE PATH... is py in the background, as process $!. It returns once the
# code has called pause().
start() {
	python3 "$BATS_TEST_DIRNAME/snippet.py" "$@" 3>&- &
	eventually 30 test -e "$WORK/paused.$!"
}

# finish PID lets a paused process go on, and checks that it succeeds.
finish() { kill -USR1 "$1" && wait "$1"; }

# end_with SIGNAL PID checks that a signal ends a background process.
end_with() {
	local status=0
	kill -s "$1" "$2"
	wait "$2" 2>/dev/null || status=$?
	is "$status" $((128 + $(kill -l "$1")))
}

# waits PID returns once a process is stuck in a request to its node.
waits() { eventually 30 stays_in_request "$1"; }

stays_in_request() {
	for _ in {1..5}; do
		[[ $(<"/proc/$1/wchan") == request_wait_answer ]] || return
		sleep 0.02
	done
}
