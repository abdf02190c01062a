#!/usr/bin/env bats
# What is atomic across the cluster: creation, flock and fcntl locks.

load cluster

# hold_range FILE SH|EX START LENGTH leaves process $! holding an fcntl lock.
hold_range() { start "file = open(path, 'a+'); fcntl.lockf(file, fcntl.LOCK_$2, $4, $3); pause()" "$1"; }

# try_range FILE SH|EX START LENGTH
try_range() { py "fcntl.lockf(open(path, 'a+'), fcntl.LOCK_$2 | fcntl.LOCK_NB, $4, $3)" "$1"; }

# hold_both FILE leaves process $! holding both kinds of lock on a whole file.
hold_both() {
	start "
		file = open(path, 'a+')
		fcntl.flock(file, fcntl.LOCK_EX)
		fcntl.lockf(file, fcntl.LOCK_EX)
		pause()" "$1"
}

# is_free FILE checks that both kinds of lock can be taken. It waits for the flock, which is freed
# only just after its last close has returned.
is_free() { flock --timeout 30 "$1" true && try_range "$1" EX 0 0; }

is_locked() {
	run -1 flock --nonblock --shared "$1" true
	fails_with BlockingIOError try_range "$1" SH 0 0
}

@test "of ten nodes that make one name, one wins" {
	nodes=(a b c d e f g h i j)
	for node in "${nodes[@]}"; do up "$node"; done
	py '
		from concurrent.futures import ThreadPoolExecutor
		mounts, line = other.split(), threading.Barrier(10)
		def create(name):
		    open(name, "x").close()
		def wins(make, name):
		    line.wait()
		    try:
		        make(name)
		    except FileExistsError:
		        return False
		    return True
		with ThreadPoolExecutor(10) as pool:
		    for n in range(20):
		        for make, name in (create, "file"), (create, "rdd_1_"), (os.mkdir, "dir"):
		            results = pool.map(lambda mount: wins(make, f"{path}/{mount}/{name}{n}"), mounts)
		            assert sum(results) == 1, (name, n)' "$WORK" "${nodes[*]}"
}

@test "two nodes make and remove names in one directory without a stall" {
	two_nodes
	churn() {
		py '
			import time
			end = time.monotonic() + 10
			while time.monotonic() < end:
			    open(f"{path}/{other}", "x").close()
			    for entry in os.listdir(path):
			        os.path.exists(f"{path}/{entry}")
			    os.unlink(f"{path}/{other}")' "$@"
	}
	churn "$A" from-a 3>&- &
	churn "$B" from-b
	wait $!
	prints "" ls -A "$A"
}

@test "flock is shared or exclusive across nodes" {
	two_nodes
	touch "$A/lock"
	exec 5<"$A/lock" 6<"$B/lock"
	flock --shared 5
	run -1 flock --nonblock --exclusive 6
	flock --nonblock --shared 6
	flock --unlock 5
	flock --nonblock --exclusive 6
	run -1 flock --nonblock --shared 5
	exec 6<&-
	flock --timeout 30 --exclusive 5
	exec 5<&-
}

@test "flock lasts until the last duplicate of its descriptor is closed" {
	two_nodes
	exec 5>"$A/lock" 6>&5
	flock 5
	exec 5>&-
	run -1 flock --nonblock "$B/lock" true
	exec 6>&-
	is_free "$B/lock"
}

@test "a lock stays with its file through new versions and a rename" {
	two_nodes
	hold_both "$A/lock"
	write_to "$B/lock" rewritten
	append_to "$A/lock" appended
	mv "$B/lock" "$B/moved"
	is_locked "$A/moved"
	is_locked "$B/moved"
	is_free "$B/lock"
	finish $!
}

@test "flock guards a counter that two nodes rewrite" {
	two_nodes
	write_to "$A/count" 0
	count() {
		for _ in {1..40}; do
			exec 5<"$1"
			flock 5
			write_to "$1" $(($(<"$1") + 1))
			exec 5<&-
		done
	}
	count "$A/count" 3>&- &
	count "$B/count"
	wait $!
	holds "$A/count" 80
}

@test "flock guards a counter that is created by the open that locks it" {
	two_nodes
	count() {
		for _ in {1..40}; do
			exec 5>>"$1"
			flock 5
			write_to "$1" $(($(<"$1") + 1))
			exec 5>&-
		done
	}
	count "$A/count" 3>&- &
	count "$B/count"
	wait $!
	holds "$A/count" 80
}

@test "fcntl locks guard a counter in a file that two nodes keep open" {
	two_nodes
	printf 0 >"$A/count"
	count() {
		py '
			fd = os.open(path, os.O_RDWR)
			for _ in range(40):
			    fcntl.lockf(fd, fcntl.LOCK_EX)
			    os.pwrite(fd, b"%d" % (int(os.pread(fd, 9, 0)) + 1), 0)
			    fcntl.lockf(fd, fcntl.LOCK_UN)' "$1"
	}
	count "$A/count" 3>&- &
	count "$B/count"
	wait $!
	prints 80 cat "$A/count"
}

@test "fcntl locks cover ranges, which F_GETLK reports" {
	two_nodes
	hold_range "$A/file" EX 10 10
	writer=$!
	hold_range "$A/file" SH 30 0
	try_range "$B/file" EX 0 10
	try_range "$B/file" EX 20 10
	try_range "$B/file" SH 20 100
	fails_with BlockingIOError try_range "$B/file" SH 19 1
	fails_with BlockingIOError try_range "$B/file" EX 999999 1
	prints "none, write 10+10, read 30+0" \
		py 'print(*(blocker(open(path), start, 5) for start in (0, 15, 40)), sep=", ")' "$B/file"
	flock --nonblock "$B/file" true # flock and fcntl locks do not conflict
	finish "$writer"
	finish $!
}

@test "unlocking the middle of a range leaves its ends" {
	two_nodes
	start '
		file = open(path, "a+")
		fcntl.lockf(file, fcntl.LOCK_EX, 30, 0)
		fcntl.lockf(file, fcntl.LOCK_UN, 10, 10)
		pause()' "$A/file"
	prints "write 0+10, none, write 20+10" \
		py 'print(*(blocker(open(path), start, 10) for start in (0, 10, 20)), sep=", ")' "$B/file"
	finish $!
}

@test "closing any descriptor of a file frees the process's fcntl locks" {
	two_nodes
	start '
		file = open(path, "a+")
		fcntl.lockf(file, fcntl.LOCK_EX)
		open(path).close()
		pause()' "$A/file"
	try_range "$B/file" EX 0 0
	finish $!
}

@test "locks are freed when their process exits or is killed" {
	two_nodes
	for end in finish "end_with KILL"; do
		hold_both "$A/lock"
		is_locked "$B/lock"
		$end $!
		is_free "$B/lock"
	done
}

@test "a wait for a lock outlasts --timeout, and can be interrupted" {
	up a
	up b --timeout 1s
	hold_both "$A/lock"
	holder=$!
	flock "$B/lock" true 3>&- &
	waiter=$!
	waits "$waiter"
	run -1 flock --timeout 2 "$B/lock" true
	flock "$B/lock" true 3>&- &
	waits $!
	end_with TERM $!
	finish "$holder"
	wait "$waiter"
	is_free "$A/lock"
}

@test "locks are freed when their node dies" {
	two_nodes
	hold_both "$B/lock"
	is_locked "$A/lock"
	crash b
	flock --timeout 30 "$A/lock" true
	try_range "$A/lock" EX 0 0
	end_with KILL $!
}

@test "locks are kept across a restart of the master" {
	two_nodes
	hold_both "$B/lock"
	for stop in down crash; do
		$stop a
		up a
		is_locked "$A/lock"
	done
	finish $!
	is_free "$A/lock"
}

@test "an append without O_CREAT never brings a removed name back" {
	two_nodes
	py '
		import contextlib
		def replace_and_remove():
			for i in range(400):
				with open(path + ".new", "w") as new: new.write("head")
				os.rename(path + ".new", path)
				if i % 2: os.unlink(path)
		churn = threading.Thread(target=replace_and_remove)
		churn.start()
		while churn.is_alive():
			with contextlib.suppress(FileNotFoundError), open(os.open(other, os.O_WRONLY | os.O_APPEND), "w") as log:
				found = os.fstat(log.fileno())
				assert found.st_size > 0 or found.st_nlink == 0, "the open made the file"
				log.write("line")' "$A/log" "$B/log"
	is_absent "$B/log"
}

# take_from NAME FILE COMMAND... freezes a node until it has lost its flock on a file, and a command
# has run under that lock.
take_from() {
	freeze "$1"
	flock --timeout 30 "${@:2}"
	thaw "$1"
}

@test "a holder is told of a lock that was taken and freed while its node counted as dead" {
	two_nodes
	touch "$A/taken" "$A/untouched"
	start '
		import errno
		taken, untouched = open(path), open(other)
		for file in taken, untouched:
		    fcntl.flock(file, fcntl.LOCK_EX)
		pause()
		fcntl.flock(untouched, fcntl.LOCK_EX | fcntl.LOCK_NB)
		for mode in fcntl.LOCK_EX, fcntl.LOCK_UN, fcntl.LOCK_SH:
		    try:
		        fcntl.flock(taken, mode)
		        sys.exit("the lock call succeeded")
		    except OSError as error:
		        assert error.errno == errno.EIO, error' "$B/taken" "$B/untouched"
	take_from b "$A/taken" true
	ls "$B" # returns once b has registered again
	flock --nonblock "$A/taken" true
	run -1 flock --nonblock "$A/untouched" true
	down a
	up a
	flock --nonblock "$A/taken" true
	finish $!
	[[ $(blockfs status "$B") == *"a lock on the file was lost"* ]]
	is_free "$B/taken"
}

@test "requests that wait for a lock send nothing meanwhile, and all get it" {
	two_nodes
	touch "$A/lock"
	py '
		import glob, time
		def waiting():
		    return sum(open(t).read() == "request_wait_answer" for t in glob.glob("/proc/self/task/*/wchan"))
		def segments():
		    names, values = (line.split() for line in open("/proc/net/snmp") if line.startswith("Tcp:"))
		    return int(values[names.index("OutSegs")])
		def segments_in_a_second():
		    before = segments()
		    time.sleep(1)
		    return segments() - before
		def take():
		    with open(other) as file:
		        fcntl.flock(file, fcntl.LOCK_EX)
		        served.append(1)
		served, threads = [], [threading.Thread(target=take, daemon=True) for _ in range(300)]
		with open(path) as held:
		    fcntl.flock(held, fcntl.LOCK_EX)
		    for thread in threads:
		        thread.start()
		    while waiting() < len(threads):
		        time.sleep(0.02)
		    assert any(segments_in_a_second() < len(threads) for _ in range(10)), "the waiters keep asking"
		    assert not served
		for thread in threads:
		    thread.join()
		assert len(served) == len(threads)' "$A/lock" "$B/lock"
}

# write_under_lock FILE leaves process $! with a flock, expecting EIO from all that it does next.
write_under_lock() {
	start '
		import errno
		fd = os.open(path, os.O_RDWR)
		fcntl.flock(fd, fcntl.LOCK_EX)
		os.write(fd, b"before\n")
		pause()
		for call in lambda: os.write(fd, b"after\n"), lambda: os.fsync(fd), lambda: os.close(fd):
		    try:
		        call()
		        sys.exit("the call succeeded")
		    except OSError as error:
		        assert error.errno == errno.EIO, error' "$1"
}

@test "writes under a lost lock get EIO, and the next holder's stand" {
	two_nodes
	write_to "$A/data" first
	write_under_lock "$B/data"
	take_from b "$A/data" tee --append "$A/data" <<<second
	finish $! # at once, while b may not have heard yet
	[[ $(blockfs status "$B") == *"a lock on the file was lost"* ]]
	is_free "$B/data"
	append_to "$B/data" third
	holds "$A/data" first second third
}

@test "what was written under a lost lock is set aside, and not published later" {
	two_nodes
	write_to "$A/data" first
	write_under_lock "$B/data"
	take_from b "$A/data" true
	finish $!
	is_free "$B/data"
	append_to "$B/data" second
	holds "$A/data" first second
	grep "set aside: its writer's lock was lost" "$B.state/log"
}
