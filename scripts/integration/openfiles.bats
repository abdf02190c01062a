#!/usr/bin/env bats
# What becomes of ordinary files that are open when their node stops, dies or is cut off.

load cluster

# set_aside NAME prints the bytes of the drafts that a node has set aside.
set_aside() { find "$WORK/$1.state/blocks" -path '*/conflicts/*' -type f -exec cat {} +; }

# is_not_kept NAME TEXT checks that none of a node's recovery links has some text.
is_not_kept() { ! grep --quiet --recursive "$2" "$WORK/$1.state/blocks/kept"; }

# write_every_way leaves process $! with unsynced writes to files of b's.
write_every_way() {
	for name in appended edited rewritten; do write_to "$B/$name" old; done
	put_random 6M "$A/large" # b has no replica of this
	echo tail >>"$L/large"
	start '
		def write(name, flags, text):
		    os.write(os.open(f"{path}/{name}", flags), text)
		write("new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, b"new\n")
		write("appended", os.O_WRONLY | os.O_APPEND, b"more\n")
		write("edited", os.O_RDWR, b"O")
		write("rewritten", os.O_WRONLY | os.O_TRUNC, b"again\n")
		write("large", os.O_WRONLY | os.O_APPEND, b"tail\n")
		write("temporary", os.O_RDWR | os.O_CREAT | os.O_EXCL, b"scratch\n")
		os.unlink(f"{path}/temporary")
		pause()' "$B"
	eventually 30 is_not_kept b scratch
}

all_is_written() {
	for mount in "$A" "$B"; do
		holds "$mount/new" new
		holds "$mount/appended" old more
		holds "$mount/edited" Old
		holds "$mount/rewritten" again
		intact "$mount/large"
	done
	prints "" set_aside b
}

@test "all that was written to open files is there after kill -9 of their node" {
	two_nodes
	write_every_way
	crash b
	end_with KILL $!
	up b
	all_is_written
	prints "" ls "$B.state/blocks/kept"
}

@test "all that was written to open files is there after SIGTERM and a reboot" {
	two_nodes
	write_every_way
	terminate b
	end_with KILL $!
	change_boot_id
	up b
	all_is_written
}

@test "a writer that outlives its node loses nothing that it is told is written" {
	two_nodes
	start '
		file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
		os.write(file, b"before\n")
		pause()
		try:
		    os.pwrite(file, b"BEFORE\nafter\n", 0)
		    print("BEFORE after", file=open(other, "w"))
		except OSError:
		    print("before", file=open(other, "w"))' "$B/log" "$L/told"
	terminate b
	up b
	holds "$A/log" before
	finish $!
	read -ra told <"$L/told"
	eventually 30 holds "$A/log" "${told[@]}"
	eventually 30 prints "" ls "$B.state/blocks/kept"
	blockfs fsck "$A"
}

@test "after a power cut, unsynced bytes replace no others, and are set aside" {
	two_nodes
	write_every_way
	crash b
	end_with KILL $!
	change_boot_id
	up b
	holds "$A/new" new
	holds "$A/appended" old more
	intact "$A/large"
	holds "$A/edited" old
	holds "$A/rewritten" old
	is "$(set_aside b | sort | xargs)" "Old again"
	is "$(grep -c 'is set aside' "$B.state/log")" 2
}

@test "O_SYNC, O_DSYNC and msync keep their bytes through a power cut" {
	two_nodes
	names=(rewritten_sync rewritten_dsync appended_sync edited_dsync mapped)
	for name in "${names[@]}"; do write_to "$A/$name" old; done
	start '
		def write(name, flags):
		    os.write(os.open(f"{path}/{name}", os.O_WRONLY | flags), b"new\n")
		write("rewritten_sync", os.O_TRUNC | os.O_SYNC)
		write("rewritten_dsync", os.O_TRUNC | os.O_DSYNC)
		write("appended_sync", os.O_APPEND | os.O_SYNC)
		write("edited_dsync", os.O_DSYNC)
		file = os.open(f"{path}/mapped", os.O_RDWR | os.O_TRUNC)
		os.ftruncate(file, 4)
		mapping = mmap.mmap(file, 4)
		mapping[:] = b"new\n"
		mapping.flush()
		pause()' "$B"
	crash b
	end_with KILL $!
	for name in "${names[@]:0:4}"; do fails_with "Input/output error" cat "$A/$name"; done
	change_boot_id
	up b
	for name in rewritten_sync rewritten_dsync edited_dsync mapped; do holds "$A/$name" new; done
	holds "$A/appended_sync" old new
}

# sync_and_crash leaves b dead, with "synced" added to each of some files. It writes them in
# place, which is not published unless another node opens the file.
sync_and_crash() {
	for name; do write_to "$A/$name" old; done
	start "
for name in '$*'.split():
    file = os.open(f'{path}/{name}', os.O_WRONLY)
    os.write(file, b'old\nsynced\n')
    os.fsync(file)
pause()" "$B"
	crash b
	end_with KILL $!
}

@test "while a node with newer synced bytes is away, others get EIO, even from a new master" {
	two_nodes
	sync_and_crash file
	fails_with "Input/output error" cat "$A/file"
	down a
	up a
	fails_with "Input/output error" cat "$A/file"
	fails_with "Input/output error" append_to "$A/file" more
	prints 1 status_of a .lost
	blockfs status "$A" | grep 'node b has newer, synced bytes'
	up b
	holds "$A/file" old synced
}

@test "synced bytes of a file that is removed or rewritten meanwhile are set aside and reported" {
	two_nodes
	sync_and_crash removed rewritten
	rm "$A/removed"
	write_to "$A/rewritten" other
	holds "$A/rewritten" other
	up b
	holds "$B/rewritten" other
	is "$(set_aside b | xargs)" "old synced old synced"
	grep 'set aside: it has been removed' "$B.state/log"
	grep 'set aside: it has been written again' "$B.state/log"
}

@test "forget gives up a lost node's synced bytes, and the last version can be read again" {
	two_nodes
	sync_and_crash file
	eventually 30 blockfs forget "$A" b
	holds "$A/file" old
}

@test "a query while the writer's node is away costs a WAL database no commit" {
	two_nodes
	set_level "$A" MEMORY_AND_DISK_2
	sqlite3 "$B/db" 'pragma journal_mode=wal; create table t(v)'
	for stop in terminate crash; do
		start '
			import sqlite3
			db = sqlite3.connect(path, isolation_level=None)
			db.execute("pragma synchronous=full")
			for n in range(50):
			    db.execute("insert into t values(?)", (n,))
			pause()' "$B/db"
		rows=$((rows + 50))
		$stop b
		end_with KILL $!
		if found=$(sqlite3 "$A/db" 'select count(*) from t'); then is "$found" $rows; fi
		up b
		eventually 30 prints $rows sqlite3 "$B/db" 'select count(*) from t'
	done
}

@test "a database's old WAL is not served once the writer's node has come back without its lock" {
	two_nodes
	sqlite3 "$A/db" 'pragma journal_mode=wal; create table t(v)'
	start '
		import sqlite3
		db = sqlite3.connect(path, isolation_level=None)
		db.execute("pragma synchronous=full")
		db.execute("insert into t values(1)")
		pause()' "$B/db"
	freeze b
	eventually 30 fails_with "unable to open" sqlite3 "$A/db" 'select count(*) from t'
	thaw b
	eventually 30 mkdir "$B/back"
	fails_with "Input/output error" cat "$A/db-wal" # a query would trust that old WAL, and then remove it
	finish $!
	eventually 30 prints 1 sqlite3 "$A/db" 'select count(*) from t'
}

@test "a commit is refused once the database's lock is lost, though it writes only the WAL" {
	two_nodes
	set_level "$A" MEMORY_AND_DISK_2
	sqlite3 "$B/db" 'pragma journal_mode=wal; create table t(v)'
	start '
		import sqlite3
		db = sqlite3.connect(path, isolation_level=None)
		db.execute("pragma locking_mode=exclusive") # so that, as just after any open, only the database is locked
		db.execute("pragma synchronous=full")
		db.execute("select * from t").fetchall()
		pause()
		try:
		    db.execute("insert into t values(1)")
		    sys.exit("the commit succeeded, into a WAL that has been removed")
		except sqlite3.OperationalError as error:
		    assert "disk I/O error" in str(error), error' "$B/db"
	freeze b
	eventually 30 sqlite3 "$A/db" 'insert into t values(2)' # its close removes the WAL
	thaw b
	finish $!
	eventually 30 prints 2 sqlite3 "$B/db" 'select v from t'
}

@test "a process that has lost an fcntl lock can neither write nor sync other files, until it closes that one" {
	two_nodes
	touch "$A/lock" "$A/journal" "$A/log"
	start '
		import errno
		lock, journal = os.open(path, os.O_RDWR), os.open(other, os.O_WRONLY)
		fcntl.lockf(lock, fcntl.LOCK_EX)
		os.write(journal, b"before\n")
		pause()
		for call in lambda: os.fsync(journal), lambda: os.write(journal, b"after\n"), lambda: os.close(lock):
		    try:
		        call()
		        sys.exit("the call succeeded")
		    except OSError as error:
		        assert error.errno == errno.EIO, error
		while True: # the kernel releases the locked file just after its close has returned
		    try:
		        os.write(journal, b"closed\n")
		        break
		    except OSError:
		        pass' "$B/lock" "$B/journal"
	freeze b
	eventually 30 py 'fcntl.lockf(open(path, "a"), fcntl.LOCK_EX | fcntl.LOCK_NB)' "$A/lock"
	thaw b
	append_to "$B/log" "another process"
	finish $!
	holds "$A/journal" before closed
}

@test "a lock on a file that was opened earlier fails while newer synced bytes are away" {
	two_nodes
	write_to "$A/file" old
	exec 5<>"$A/file"
	read -r _ <&5
	start '
		file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_DSYNC)
		os.write(file, b"synced\n")
		pause()' "$B/file"
	crash b
	end_with KILL $!
	fails_with "Input/output error" flock 5
	exec 5>&-
}

@test "an open file that is larger than the free space comes back whole" {
	up a --disk "$WORK/disk:100M"
	random 60M >"$L/db"
	start '
		file = open(path, "wb", 0)
		file.write(open(other, "rb").read())
		os.fsync(file)
		pause()' "$A/db" "$L/db"
	crash a
	end_with KILL $!
	up a --disk "$WORK/disk:50M"
	intact "$A/db"
}

@test "appenders that always overlap are seen by others, give them their turn, and lose nothing" {
	two_nodes
	set_level "$A" DISK_ONLY_2
	write_to "$A/log" first
	start '
		# Each opens before the last has closed.
		def append():
		    last, count = os.open(path, os.O_WRONLY | os.O_APPEND), 0
		    while not os.path.exists(other):
		        file = os.open(path, os.O_WRONLY | os.O_APPEND)
		        os.write(last, b"line\n")
		        os.close(last)
		        last, count = file, count + 1
		    print(count, file=open(other, "w"))
		thread = threading.Thread(target=append)
		thread.start()
		pause()
		thread.join()' "$A/log" "$L/count"
	eventually 30 grep -q line "$B/log"
	echo from-b | timeout 30 tee --append "$B/log"
	touch "$L/count"
	finish $!
	is "$(sort "$B/log" | uniq -c | xargs)" "1 first 1 from-b $(<"$L/count") line"
}

@test "a reader on their node follows appenders that overlap, whenever it opened the file" {
	up a
	write_to "$A/log" first
	py '
		def append(text):
		    with open(path, "ab") as file:
		        file.write(text)
		holder = open(path, "ab")
		readers = []
		for text in b"second\n", b"third\n", b"fourth\n":
		    readers.append(open(path, "rb", 0))
		    append(text)
		for reader in readers:
		    assert reader.read() == b"first\nsecond\nthird\nfourth\n"' "$A/log"
}

@test "appenders that began while the file was being rewritten are seen by others too" {
	two_nodes
	exec 5>"$A/log" 6>>"$A/log"
	echo first >&6
	exec 5>&-
	eventually 30 holds "$B/log" first
	for line in second third; do append_to "$A/log" $line; done
	eventually 30 holds "$B/log" first second third
	exec 6>&-
}

@test "a write in place that was overtaken fails with EIO, and is set aside" {
	two_nodes
	write_to "$A/log" old
	start '
		file = os.open(path, os.O_WRONLY)
		os.write(file, b"old\novertaken\n")
		pause()
		try:
		    os.close(file)
		except OSError as error:
		    print(error.strerror, file=open(other, "w"))' "$B/log" "$L/said"
	freeze b
	exec 5>>"$A/log"
	echo rival >&5
	thaw b
	finish $!
	exec 5>&-
	holds "$L/said" "Input/output error"
	eventually 30 prints $'old\novertaken' set_aside b
	holds "$B/log" old rival
}

@test "a seek to the end finds another node's append, and never overwrites one" {
	two_nodes
	write_to "$A/log" one
	py '
		import errno
		file = os.open(path, os.O_WRONLY)
		print("two", file=open(other, "a"))
		os.lseek(file, 0, os.SEEK_END)
		os.write(file, b"three\n")
		os.close(file)

		file = os.open(path, os.O_RDWR)
		os.lseek(file, 0, os.SEEK_END)
		print("four", file=open(other, "a"))
		try:
		    os.write(file, b"over\n")
		    sys.exit("it was overwritten")
		except OSError as error:
		    assert error.errno == errno.EIO
		os.lseek(file, 0, os.SEEK_END)
		os.write(file, b"five\n")
		os.close(file)' "$A/log" "$B/log"
	holds "$B/log" one two three four five
}

@test "copy_file_range gives a whole version of a name that is being rewritten" {
	two_nodes
	printf s >"$A/rdd_1_1"
	py '
		while not os.path.exists(other):
		    for data in b"s" * 1000, b"L" * 50000:
		        with open(path, "wb") as file:
		            file.write(data)' "$A/rdd_1_1" "$L/done" 3>&- &
	py '
		try:
		    for _ in range(500):
		        with open(f"{path}/rdd_1_1", "rb") as source, open(f"{path}/copy", "wb+", 0) as copy:
		            while os.copy_file_range(source.fileno(), copy.fileno(), 1 << 30):
		                pass
		            data = os.pread(copy.fileno(), 1 << 20, 0)
		            assert data in (b"s", b"s" * 1000, b"L" * 50000), (data[:1], len(data))
		finally:
		    os.mkdir(other)' "$B" "$L/done"
	wait $!
}

@test "copy_file_range gives the whole of a first put that its open has waited for" {
	two_nodes
	exec 5>"$A/rdd_1_1"
	python3 "$BATS_TEST_DIRNAME/snippet.py" '
		source, copy = os.open(f"{path}/rdd_1_1", os.O_RDONLY), os.open(f"{path}/copy", os.O_WRONLY | os.O_CREAT)
		while os.copy_file_range(source, copy, 1 << 30):
		    pass' "$B" 3>&- 5>&- &
	waits $!
	echo whole >&5
	exec 5>&-
	wait $!
	holds "$B/copy" whole
}

@test "a stat of a file whose fsync hangs holds up no other call" {
	mount_new_image image disk 64M ext4
	up a
	up b --disk disk
	start '
		file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
		os.write(file, b"text\n")
		pause()
		os.fsync(file)' "$B/file"
	syncer=$!
	freeze_filesystem disk
	kill -USR1 "$syncer"
	went_on=no
	waits "$syncer" && { stat --dereference "/proc/$syncer/fd/3" 3>&- & } && sleep 0.5 && { mkdir "$B/dir" 3>&- & } && eventually 10 test -d "$A/dir" && went_on=yes
	thaw_filesystem
	wait "$syncer" $!
	is "$went_on" yes
	holds "$A/file" text
	down b
	umount disk
}

@test "a connection that is already open cannot commit over those of a node that is away" {
	two_nodes
	sqlite3 "$A/db" 'create table t(x); insert into t values(1)'
	start '
		import sqlite3
		db = sqlite3.connect(path, isolation_level=None)
		db.execute("select * from t").fetchall()
		pause()
		try:
		    db.execute("insert into t values(3)")
		    sys.exit("it committed")
		except sqlite3.OperationalError:
		    pass' "$A/db"
	reader=$!
	start '
		import sqlite3
		db = sqlite3.connect(path, isolation_level=None)
		db.execute("insert into t values(2)")
		pause()' "$B/db"
	crash b
	end_with KILL $!
	eventually 30 prints '["b"]' status_of a .away
	finish "$reader"
	up b
	prints $'1\n2' sqlite3 "$A/db" 'select * from t'
}

@test "O_DSYNC writes that follow a close or a rename are not passed over while their node is away" {
	two_nodes
	write_to "$A/renamed" old
	start '
		import subprocess
		flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_DSYNC
		file = os.open(f"{path}/tmp", flags)
		os.write(file, b"one\n")
		os.rename(f"{path}/tmp", f"{path}/renamed")
		os.write(file, b"two\n")
		file = os.open(f"{path}/handed", flags)
		child = subprocess.Popen("read line; echo child; echo >&2; read line", shell=True, stdin=subprocess.PIPE, stdout=file, stderr=subprocess.PIPE)
		os.close(file)
		os.write(child.stdin.fileno(), b"\n")
		child.stderr.readline()
		pause()' "$B"
	crash b
	end_with KILL $!
	for name in renamed handed; do fails_with "Input/output error" cat "$A/$name"; done
	up b
	holds "$A/renamed" one two
	holds "$A/handed" child
}

@test "a child or a mapping that outlives its node spoils no later append, and its bytes are kept" {
	((BLOCKFS_TEST_PASSTHROUGH)) || skip "only the kernel can serve a file without its node"
	two_nodes
	start '
		import subprocess
		with open(f"{path}/log", "wb", 0) as file:
		    file.write(b"header\n")
		    child = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=file)
		file = os.open(f"{path}/mapped", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
		os.ftruncate(file, 4)
		mapping = mmap.mmap(file, 4)
		mapping[:] = b"old\n"
		pause()
		mapping[:] = b"new\n"
		child.communicate(b"child\n")
		os._exit(0)' "$B"
	crash b
	up b
	holds "$A/mapped" old
	append_to "$B/log" appended
	finish $!
	eventually 30 holds "$A/mapped" new
	eventually 30 prints $'header\nchild' set_aside b
	holds "$A/log" header appended
}
