#!/usr/bin/env bats
# Shell habits that have broken other FUSE filesystems, on both kinds of name.

load cluster

NAMES=(notes rdd_4_2)
[[ ${CONFINED-} != in_pid_namespace ]] || NAMES=(notes) # it refuses puts from outside: see closes.bats

@test "a redirection collects the output of builtins, children and subshells" {
	two_nodes
	for name in "${NAMES[@]}"; do
		{
			env echo one
			echo two
			(echo three)
			echo four | cat
		} >"$A/$name"
		holds "$B/$name" one two three four
		sh -c 'for n in 1 2 3; do env echo "$n"; done >"$1"' sh "$A/$name"
		holds "$B/$name" 1 2 3
	done
}

@test "a descriptor and its duplicate can be written until the last is closed" {
	two_nodes
	for name in "${NAMES[@]}"; do
		exec 5>"$A/$name" 6>&5
		echo early >&5
		exec 5>&-
		echo late >&6
		exec 6>&-
		holds "$B/$name" early late
	done
}

@test "a file can be written straight after it is touched" {
	two_nodes
	for round in {1..20}; do
		for name in "${NAMES[@]/%/$round}"; do
			touch "$A/$name"
			write_to "$A/$name" "$round"
			holds "$B/$name" "$round"
		done
	done
}

@test "every overwrite shows at once on both nodes, though its size is the same" {
	two_nodes
	local writers=("$A" "$A" "$B")
	for name in "${NAMES[@]}"; do
		for round in {10..30}; do
			write_to "${writers[round % 3]}/$name" "$round"
			holds "$B/$name" "$round"
			holds "$A/$name" "$round"
		done
	done
}

@test "a log that is still open can be read and followed on its node" {
	up a
	exec 5>>"$A/log"
	echo started >&5
	holds "$A/log" started
	tail -f -s 0.05 "$A/log" >"$L/followed" 3>&- 5>&- &
	eventually 30 holds "$L/followed" started
	echo running >&5
	eventually 30 holds "$L/followed" started running
	exec 5>&-
	end_with TERM $!
}

@test "nodes append in turn, and each sees the new size at once" {
	two_nodes
	local mounts=("$A" "$B")
	for name in "${NAMES[@]}"; do
		for n in {1..9}; do
			append_to "${mounts[n % 2]}/$name" "$n"
			prints $((2 * n)) stat -c %s "$A/$name"
			prints $((2 * n)) stat -c %s "$B/$name"
		done
		holds "$A/$name" {1..9}
	done
}

@test "a name that was missing appears, changes its type and goes, with no delay" {
	two_nodes
	for name in "${NAMES[@]}"; do
		for make in touch mkdir "ln -s target"; do
			is_absent "$B/$name"
			prints "" ls -A "$B"
			$make "$A/$name"
			prints "$name" ls -A "$B"
			prints "$(stat -c %F "$A/$name")" stat -c %F "$B/$name"
			rm -d "$A/$name"
		done
	done
}

@test "a write in place changes only its own bytes" {
	two_nodes
	for name in "${NAMES[@]}"; do
		write_to "$A/$name" 0123456789
		overwrite_at "$B/$name" 0 ab
		overwrite_at "$A/$name" 8 yz
		holds "$B/$name" ab234567yz
	done
}

@test "an archiver can seek back to its headers, and add to its archive" {
	two_nodes
	random 3M >"$L/member"
	for name in "${NAMES[@]}"; do
		py 'import zipfile
with zipfile.ZipFile(path, "w") as z: z.write("local/member", "first")
with zipfile.ZipFile(other, "a") as z: z.writestr("second", "2\n")' "$A/$name" "$B/$name"
		python3 -m zipfile --extract "$A/$name" "$L/$name"
		cmp "$L/member" "$L/$name/first"
		holds "$L/$name/second" 2
	done
}

@test "a sparse file is copied in and out, with holes at its start, middle and end" {
	two_nodes
	overwrite_at "$L/sparse" 9000000 first
	overwrite_at "$L/sparse" 30000000 second
	truncate -s 48M "$L/sparse"
	for name in "${NAMES[@]}"; do
		cp --sparse=always "$L/sparse" "$A/$name"
		cp "$B/$name" "$L/back"
		cmp "$L/sparse" "$L/back"
	done
}

@test "a download can preallocate its file, and fill it out of order" {
	two_nodes
	for file in "$L/want" "${NAMES[@]/#/$A/}"; do
		fallocate --length 6M "$file"
		overwrite_at "$file" 5000000 tail
		overwrite_at "$file" 17 head
	done
	for name in "${NAMES[@]}"; do cmp "$L/want" "$B/$name"; done
}

@test "a copy made inside the mount outlives changes to its source" {
	two_nodes
	random 20M >"$L/want"
	for name in "${NAMES[@]}"; do
		cp "$L/want" "$A/source"
		cp --reflink=auto "$B/source" "$B/$name"
		overwrite_at "$B/source" 0 spoilt
		rm "$A/source"
		cmp "$L/want" "$A/$name"
	done
}

@test "renaming a temporary file replaces a name that has been read" {
	two_nodes
	for name in "${NAMES[@]}"; do
		for round in {1..10}; do
			write_to "$A/.partial" "$round"
			mv "$A/.partial" "$A/$name"
			holds "$B/$name" "$round"
		done
	done
	is_absent "$B/.partial"
}

@test "a file that is being written follows its rename" {
	two_nodes
	for name in "${NAMES[@]}"; do
		exec 5>"$A/incoming"
		echo before >&5
		mv "$A/incoming" "$A/$name"
		echo after >&5
		exec 5>&-
		holds "$B/$name" before after
		is_absent "$B/incoming"
	done
}

@test "a renamed directory takes its whole tree, and those who are inside" {
	two_nodes
	sample_tree "$L/tree" "${NAMES[-1]}"
	cp -a "$L/tree" "$A/staging"
	same_tree "$L/tree" "$B/staging"
	cd "$B/staging/deep"
	mkdir "$A/releases"
	mv "$A/staging" "$A/releases/1"
	is_absent "$B/staging/deep/numbers"
	same_tree "$L/tree" "$B/releases/1"
	cmp numbers "$L/tree/link"
}

@test "a file can be read to its end after any node removes it" {
	two_nodes
	random 12M >"$L/want"
	for name in "${NAMES[@]}"; do
		for remover in "$A" "$B"; do
			cp "$L/want" "$A/$name"
			exec 5<"$A/$name" 6<"$B/$name"
			rm "$remover/$name"
			cmp "$L/want" - <&5
			cmp "$L/want" - <&6
			exec 5<&- 6<&-
		done
	done
}

@test "editing in place with sed leaves the edit, the mode and nothing else" {
	two_nodes
	for name in "${NAMES[@]}"; do
		write_to "$A/$name" colour
		chmod 604 "$A/$name"
		prints "" sed -i s/ou/o/ "$B/$name"
		holds "$A/$name" color
		prints 604 stat -c %a "$A/$name"
	done
	prints "$(printf '%s\n' "${NAMES[@]}")" ls -A "$A"
}

@test "a block can be mapped on any node, shared or privately" {
	two_nodes
	random 9000001 >"$L/want"
	cp "$L/want" "$A/block"
	for mount in "$A" "$B"; do
		py '
			want, fd = open(other, "rb").read(), os.open(path, os.O_RDONLY)
			private = mmap.mmap(fd, 0, access=mmap.ACCESS_COPY)
			assert private[:] == want
			private[:6] = b"spoilt"
			assert mmap.mmap(fd, 0, access=mmap.ACCESS_READ)[:] == want' "$mount/block" "$L/want"
	done
}

@test "noclobber and its kin spare a file that another node made" {
	two_nodes
	write_to "$B/rival" rival
	for name in "${NAMES[@]}"; do
		write_to "$A/$name" original
		set -o noclobber
		fails_with "cannot overwrite" write_to "$B/$name" rival
		set +o noclobber
		run cp --no-clobber "$B/rival" "$B/$name"
		run mv --no-clobber "$B/rival" "$B/$name"
		holds "$A/$name" original
	done
}

@test "a lock file that is opened with > keeps out the other node" {
	two_nodes
	exec 5>"$A/lock" 6>"$B/lock"
	flock 5
	run -1 flock --nonblock 6
	exec 5>&-
	flock --timeout 30 6
	exec 6>&-
}

@test "a large directory lists each name once, and can be removed as it is listed" {
	two_nodes
	mkdir "$A/many"
	seq -f 'part-%05g' 3000 >"$L/names"
	env -C "$A/many" xargs touch <"$L/names"
	find "$B/many" -type f -size 0 -printf '%f\n' | sort | cmp - "$L/names"
	find "$B/many" -delete
	prints "" ls -A "$A"
}

@test "df and du account for a block" {
	two_nodes
	random 8M >"$A/block"
	read -r size used available < <(df -BM --output=size,used,avail "$A" | tail -n 1 | tr -d M)
	((used >= 8 && available > 0 && size > available))
	prints $'8\t'"$B/block" du -m "$B/block"
}
