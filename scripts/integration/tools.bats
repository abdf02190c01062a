#!/usr/bin/env bats
# Real programs, writing on one node and checked on another.

load cluster

sql() { sqlite3 -bail -cmd '.timeout 60000' "$@"; }

# insert_at_once DATABASE... has a process for each add 20 rows, a transaction each.
insert_at_once() {
	local database pids=()
	for database; do
		yes 'INSERT INTO t VALUES (randomblob(3000));' | head -n 20 | sql "$database" 3>&- &
		pids+=($!)
	done
	all_succeed "${pids[@]}"
}

# has_rows DATABASE COUNT
has_rows() { prints $'ok\n'"$2" sql "$1" 'PRAGMA integrity_check; SELECT count(*) FROM t'; }

@test "sqlite3: several processes on one node, in every journal mode" {
	two_nodes
	for mode in delete truncate persist wal; do
		prints $mode sql "$A/$mode.db" "PRAGMA journal_mode = $mode; CREATE TABLE t (x)"
		insert_at_once "$A/$mode.db" "$A/$mode.db" "$A/$mode.db"
		has_rows "$B/$mode.db" 60
	done
}

@test "sqlite3: two nodes in turn" {
	two_nodes
	sql "$A/db" 'CREATE TABLE t (x)'
	for mount in "$B" "$A" "$B" "$A"; do insert_at_once "$mount/db"; done
	sql "$B/db" 'DELETE FROM t WHERE rowid % 2; VACUUM'
	has_rows "$A/db" 40
}

@test "sqlite3: two nodes at once" {
	two_nodes
	sql "$A/db" 'CREATE TABLE t (x)'
	insert_at_once "$A/db" "$B/db" "$A/db" "$B/db"
	has_rows "$A/db" 80
	has_rows "$B/db" 80
}

@test "sqlite3: two nodes at once in WAL mode lose no commit" {
	two_nodes
	sql "$A/db" 'PRAGMA journal_mode = WAL; CREATE TABLE t (x)'
	insert_at_once "$A/db" "$B/db" "$A/db" "$B/db"
	has_rows "$A/db" 80
	has_rows "$B/db" 80
}

@test "sqlite3: a connection that has written keeps other nodes out until it is closed" {
	two_nodes
	sql "$A/db" 'CREATE TABLE t (x)'
	start '
		import sqlite3
		db = sqlite3.connect(path, isolation_level=None)
		db.execute("INSERT INTO t VALUES (1)")
		pause()' "$A/db"
	has_rows "$A/db" 1
	fails_with "database is locked" sqlite3 "$B/db" 'SELECT * FROM t'
	finish $!
	has_rows "$B/db" 1
}

@test "sqlite3: another node rolls back the transaction of a killed process" {
	two_nodes
	sql "$A/db" 'CREATE TABLE t (x)'
	insert_at_once "$A/db"
	start '
		import sqlite3
		db = sqlite3.connect(path)
		db.execute("PRAGMA cache_size = 1")
		db.execute("INSERT INTO t SELECT randomblob(90000) FROM t")
		pause()' "$A/db"
	end_with KILL $!
	has_rows "$B/db" 20
}

@test "vim saves by renaming and by overwriting" {
	two_nodes
	for copy in yes no; do
		write_to "$A/text" draft
		prints "" "$(command -v vim.tiny || command -v vim)" -u NONE -i NONE -es \
			-c "set nocompatible writebackup backupskip= backupcopy=$copy updatecount=1" \
			-c s/draft/better/ -c write -c s/better/best/ -c wq "$B/text"
		holds "$A/text" best
		prints text ls -A "$A"
	done
}

@test "sort writes over its own input, and spills to the mount" {
	two_nodes
	for name in numbers rdd_1_1; do
		shuf -i 1-100000 >"$A/$name"
		sort -n --buffer-size 200K -T "$B" -o "$B/$name" "$B/$name"
		seq 100000 | cmp - "$A/$name"
	done
}

@test "make rebuilds what another node has changed, and only that" {
	two_nodes
	printf 'all: x.out y.out\n%%.out: %%.in\n\t@cp $< $@ && echo $@\n' >"$A/Makefile"
	make=(env -u MAKEFLAGS make --silent -C)
	echo old | tee "$A/x.in" >"$A/y.in"
	prints $'x.out\ny.out' "${make[@]}" "$A"
	prints "" "${make[@]}" "$B"
	eventually 5 changes_after "$B/y.in" "$B/y.out"
	prints y.out "${make[@]}" "$A"
	holds "$B/y.out" new
}

# changes_after FILE OTHER rewrites a file, and fails unless it is then newer than the other. That
# needs the clock to have ticked.
changes_after() { write_to "$1" new && [[ $1 -nt $2 ]]; }

@test "gcc builds a program and its library, which run on both nodes" {
	two_nodes
	echo 'int answer(void); int main(void) { return answer(); }' >"$A/main.c"
	for answer in 41 42; do
		echo "int answer(void) { return $answer; }" >"$A/answer.c"
		TMPDIR=$B gcc -shared -fPIC -o "$B/libanswer.so" "$B/answer.c"
		gcc -o "$A/main" "$A/main.c" -L"$A" -lanswer
		LD_LIBRARY_PATH=$A run "-$answer" "$A/main"
		LD_LIBRARY_PATH=$B run "-$answer" "$B/main"
	done
}

@test "go builds and runs a program, with its temporary files on the mount" {
	two_nodes
	mkdir "$A/hello" "$A/tmp"
	cd "$A/hello"
	go mod init hello
	echo 'package main; func main() { println("hello") }' >main.go
	GOTMPDIR=$A/tmp go build
	prints hello ./hello
	prints hello "$B/hello/hello"
	GOTMPDIR=$B/tmp prints hello go run -C "$B/hello" .
}

@test "a large binary and a script run on both nodes, at every kind of level" {
	two_nodes
	binary=$(command -v blockfs)
	(($(stat -c %s "$binary") > 4 << 20))
	for level in MEMORY_ONLY DISK_ONLY MEMORY_AND_DISK_SER; do
		set_level "$A" $level
		install "$binary" "$A/$level"
		printf '#!/bin/sh\necho %s\n' $level | install /dev/stdin "$A/$level.sh"
		for mount in "$A" "$B"; do
			"$mount/$level" --help | grep -q Usage
			prints $level "$mount/$level.sh"
		done
	done
}

@test "fio verifies random writes, then verifies them again on the other node" {
	two_nodes
	for job in psync:0 psync:1 libaio:1 mmap:0; do
		fio=(fio --name "${job/:/-}" --ioengine "${job%:*}" --direct "${job#*:}" --output "$L/report"
			--rw randwrite --bs 16k --size 8M --numjobs 2 --verify crc32c --verify_fatal 1)
		"${fio[@]}" --directory "$A"
		"${fio[@]}" --directory "$B" --verify_only
	done
}

@test "git commits, clones, pushes and collects garbage across nodes" {
	two_nodes
	export GIT_CONFIG_GLOBAL=$L/gitconfig
	git config --global user.name Tester
	git config --global user.email tester@example.com
	sample_tree "$A/work"
	git -C "$A/work" init --initial-branch main
	git -C "$A/work" add --all
	git -C "$A/work" commit --message first
	prints "" git -C "$B/work" status --short
	git clone --bare "$B/work" "$B/origin"
	git clone "$A/origin" "$A/clone"
	append_to "$B/clone/.nothing" something
	git -C "$A/clone" commit --all --message second
	git -C "$B/clone" push
	git -C "$A/origin" gc --prune=now
	git -C "$B/origin" fsck --full --strict
	git -C "$B/work" pull "$B/origin"
	holds "$A/work/.nothing" something
}

@test "rsync copies in and out, and then finds nothing to do" {
	two_nodes
	sample_tree "$L/tree"
	prints "" rsync -aX "$L/tree/" "$A/tree/"
	prints "" rsync -aX --itemize-changes "$L/tree/" "$B/tree/"
	overwrite_at "$L/tree/rdd_1_1" 1000000 changed
	rm "$L/tree/link"
	touch --date 2002-03-04 "$L/tree" # rsync does not tell times within a second apart
	prints "" rsync -aX --inplace --no-whole-file --delete "$L/tree/" "$B/tree/"
	prints "" rsync -aX "$A/tree/" "$L/back/"
	same_tree "$L/tree" "$L/back"
}

@test "cp -a and mv carry a tree in, across and out, without a word" {
	two_nodes
	sample_tree "$L/tree"
	prints "" cp -a "$L/tree" "$A/in"
	prints "" cp -a "$B/in" "$B/across"
	prints "" mv "$A/across" "$L/out"
	same_tree "$L/tree" "$L/out"
}

@test "tar packs, appends and unpacks" {
	two_nodes
	sample_tree "$L/tree"
	write_to "$L/extra" extra
	prints "" tar --create --xattrs --file "$A/tar" -C "$L" tree
	prints "" tar --append --file "$B/tar" -C "$L" extra
	prints "" tar --extract --xattrs --file "$A/tar" -C "$A"
	same_tree "$L/tree" "$B/tree"
	holds "$B/extra" extra
	prints "" tar --create --file "$L/again" -C "$B" tree # no "file changed as we read it"
}

@test "split and tee write many blocks at once" {
	two_nodes
	seq 50000 >"$L/want"
	split -d --bytes 9000 "$L/want" "$A/rdd_1_"
	cat "$B"/rdd_1_* | tee "$A/rdd_2_1" "$B/rdd_2_2" "$A/copy" >"$B/other"
	for file in "$B/rdd_2_1" "$A/rdd_2_2" "$B/copy" "$A/other"; do cmp "$L/want" "$file"; done
	split -d --number r/20 "$L/want" "$B/rdd_3_"
	sort -n "$A"/rdd_3_* | cmp - "$L/want"
}

@test "/dev/stdin and /dev/stdout reopen a redirected file" {
	BLOCKFS_TIMEOUT=10s two_nodes
	for name in notes rdd_1_1; do
		for text in created replaced; do
			echo $text | dd if=/dev/stdin of=/dev/stdout status=none >"$A/$name"
			prints $text cat /dev/stdin <"$B/$name"
		done
		{
			echo first
			echo second >>/dev/stdout
		} >>"$B/$name"
		holds "$A/$name" replaced first second
	done
}

@test "/dev/stdin reopens a file that has been removed" {
	two_nodes
	write_to "$A/notes" kept
	exec 5<"$A/notes" 6<"$B/notes"
	rm "$A/notes"
	prints kept cat /dev/stdin <&5
	prints kept cat /dev/stdin <&6
	exec 5<&- 6<&-
}

@test "Python imports a package, caches it, and notices a change" {
	two_nodes
	unset PYTHONDONTWRITEBYTECODE
	mkdir "$A/package"
	for value in 1 22; do
		write_to "$A/package/__init__.py" "value = $value"
		for mount in "$B" "$A"; do
			PYTHONPATH=$mount prints $value python3 -c 'import package; print(package.value)'
		done
	done
	ls "$A"/package/__pycache__/*.pyc
}
