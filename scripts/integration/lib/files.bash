# Writing and checking files, on any filesystem.

write_to() { echo "$2" >"$1"; }
append_to() { echo "$2" >>"$1"; }

# overwrite_at FILE OFFSET TEXT
overwrite_at() { printf %s "$3" | dd of="$1" seek="$2" oflag=seek_bytes conv=notrunc status=none; }

# random SIZE prints random bytes.
random() { head -c "$1" /dev/urandom; }

# put_random SIZE PATH... writes random files, and keeps the original of each in $L.
put_random() {
	local size=$1 path
	shift
	for path; do
		random "$size" >"$L/${path##*/}"
		cp "$L/${path##*/}" "$path" || return
	done
}

# intact PATH... compares files with their originals in $L.
intact() {
	local path
	for path; do
		cmp "$L/${path##*/}" "$path" || return
	done
}

# holds FILE LINE... checks a file's exact content.
holds() {
	local file=$1 text
	shift
	text=$(cat "$file" && echo .) && is "$text" "$( (($# == 0)) || printf '%s\n' "$@" && echo .)"
}

is_absent() { fails_with "No such file" stat "$1"; }

# names_in DIR prints a sorted listing on one line.
names_in() { find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | xargs; }

# flip_bit FILE OFFSET changes one bit of a file.
flip_bit() {
	local byte
	byte=$(od -An -tu1 -j "$2" -N1 "$1")
	printf '%b' "\\0$(printf %o $((byte ^ 1)))" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# rot FILE OFFSET is flip_bit as a failing disk does it, with no change to the file's times.
rot() {
	touch --reference "$1" "$WORK/times"
	flip_bit "$1" "$2"
	touch --reference "$WORK/times" "$1"
}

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

# same_tree DIR DIR compares the content of two trees, and all that describe_tree shows.
same_tree() { diff -r --no-dereference "$1" "$2" && diff -a <(describe_tree "$1") <(describe_tree "$2"); }

describe_tree() (
	cd "$1" || return
	find . -printf '%p %y %m %U:%G %T@ %l\n' | sort
	find . -print0 | sort -z | xargs -0 getfattr --no-dereference --dump
)
