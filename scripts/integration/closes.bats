#!/usr/bin/env bats
# Telling a file's last close from the others, and a put's close from its writer's death.

load cluster

# exit_slowly leaves process $! in the middle of its exit. The kernel has flushed the files that it
# wrote on b, but releases none of them until it has flushed one on c, a frozen node of another
# cluster.
exit_slowly() {
	two_nodes
	mount_node c --listen 127.0.0.1:7750
	set_level "$A" DISK_ONLY_2
	write_to "$B/file" old
	write_to "$B/rdd_1_1" old
	start '
		for name in f"{path}/file", f"{path}/rdd_1_1", f"{other}/slow":
		    os.write(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), b"whole\n")
		pause()
		os._exit(0)' "$B" "$C"
	freeze c
	kill -USR1 $!
	waits $!
	sleep 1.5 # long enough for a node to mistake those flushes for ones that were not the last, if it went by a timer
}

@test "files that are open at a slow exit are whole everywhere once it is over" {
	exit_slowly
	holds "$A/file" old
	holds "$A/rdd_1_1" old
	thaw c
	wait $!
	holds "$A/file" whole
	holds "$A/rdd_1_1" whole
}

@test "files that are open at a slow exit are whole even if their node is lost before their release" {
	exit_slowly
	crash b
	thaw c
	wait $!
	eventually 30 holds "$A/file" whole
	eventually 30 holds "$A/rdd_1_1" whole
}

# hand_to_children rewrites a file through a child, after the parent has closed its own descriptor.
hand_to_children() {
	two_nodes
	py '
		import subprocess
		for n in range(30):
		    print("old", file=open(path, "w"))
		    with open(path, "wb") as file:
		        child = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=file)
		    assert os.stat(path).st_size == 0
		    assert open(other).read() == "old\n"
		    child.communicate(b"%d" % n)
		    assert open(other).read() == str(n)' "$A/file" "$B/file"
}

# With this short timeout, a reader that had to wait for a timer would get EBUSY.
@test "a file that only a child still has open shows its old bytes without a wait, and then its new" {
	up founder # its election may take longer than that timeout
	BLOCKFS_TIMEOUT=700ms hand_to_children
}

@test "a file that only a child still has open does the same on nodes that cannot see the processes" { CONFINED=in_pid_namespace hand_to_children; }

@test "the last close wins, though another node's rewrite came between it and an earlier one" {
	two_nodes
	start '
		import subprocess
		with open(path, "wb", 0) as file:
		    file.write(b"parent\n")
		    child = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=file)
		pause()
		child.communicate()' "$A/file"
	write_to "$B/file" rival
	holds "$B/file" rival
	finish $!
	holds "$B/file" parent
}

@test "a put that only a child still has open is not published when its node dies" {
	two_nodes
	write_to "$A/rdd_1_1" old
	start '
		import subprocess
		with open(path, "wb", 0) as file:
		    file.write(b"half\n")
		    child = subprocess.Popen("cat", stdin=subprocess.PIPE, stdout=file)
		pause()' "$B/rdd_1_1"
	eventually 30 prints 0 figure_of b .copies
	crash b
	end_with KILL $!
	up b
	holds "$B/rdd_1_1" old
}

# puts_by_ending COMMAND... ends a put's writer in each way, and checks which version is then
# published. The command is what runs the writer.
puts_by_ending() {
	ulimit -c 0
	for threads in pass 'idle_threads()'; do
		for ending in 'old os._exit(143)' 'old os._exit(129)' 'old os.kill(os.getpid(), 9)' 'old os.abort()' \
			'new os._exit(0)' 'new os._exit(128)' 'new in_thread(lambda: os._exit(1))' 'new os.close(file); os._exit(143)'; do
			write_to "$A/rdd_1_1" old
			chmod 666 "$A/rdd_1_1"
			"$@" /usr/bin/python3 - "
				$threads
				file = os.open(path, os.O_WRONLY | os.O_TRUNC)
				os.write(file, b'new\n')
				${ending#* }" "$A/rdd_1_1" <"$BATS_TEST_DIRNAME/snippet.py" || true
			holds "$B/rdd_1_1" "${ending%% *}" || fail "after $threads; ${ending#* }"
		done
	done
}

@test "a put is abandoned by an exit with a status over 128, as by a signal" {
	two_nodes
	puts_by_ending command
	blockfs status "$A" | grep 'the put is abandoned'
}

@test "a node without CAP_SYS_PTRACE also sees how a put's writer ended" {
	CONFINED=without_ptrace two_nodes
	puts_by_ending command
	((BLOCKFS_TEST_PASSTHROUGH)) || return 0 # a user namespace maps only one user
	chmod o+x "$BATS_RUN_TMPDIR"
	puts_by_ending as_uid 2001
}

@test "a node refuses a put from outside its PID namespace, and names the remedies" {
	CONFINED=in_pid_namespace two_nodes
	blockfs compute "$A/rdd_1_1" -- echo old
	for name in rdd_1_1 rdd_1_2; do fails_with "not permitted" write_to "$B/$name" new; done
	holds "$B/rdd_1_1" old
	is_absent "$A/rdd_1_2"
	blockfs status "$B" | grep "host's PID namespace.*compute.*rename"

	blockfs compute "$B/rdd_1_2" -- echo computed
	write_to "$B/tmp" renamed
	mv "$B/tmp" "$B/rdd_1_3"
	# shellcheck disable=SC2016 # for the inner shell
	nsenter --target "$(pid_of b)" --pid bash -c 'echo inside >"$0"' "$B/rdd_1_4"
	prints $'computed\nrenamed\ninside' cat "$A"/rdd_1_{2,3,4}
}

@test "a put through an io_uring direct descriptor, which is never flushed, depends on how its writer ends" {
	two_nodes
	for ending in 'old os.kill(os.getpid(), 9)' 'new ring.close()'; do
		write_to "$A/rdd_1_1" old
		PYTHONDONTWRITEBYTECODE=1 py "
			import uring
			ring = uring.DirectFile(path, os.O_WRONLY | os.O_TRUNC)
			ring.write(b'new\n')
			${ending#* }" "$A/rdd_1_1" || is $? 137
		exec 5>>"$A/rdd_1_1" 5>&- # waits for the put to end
		holds "$B/rdd_1_1" "${ending%% *}"
	done
}

@test "a put that is written through a mapping after its close depends on how its writer ends" {
	two_nodes
	for ending in 'old os.kill(os.getpid(), 9)' 'new os._exit(0)'; do
		write_to "$A/rdd_1_1" old
		py "
			file = os.open(path, os.O_RDWR | os.O_TRUNC)
			os.ftruncate(file, 4)
			libc = ctypes.CDLL(None)
			libc.mmap.restype = ctypes.c_void_p
			address = libc.mmap(None, 4, mmap.PROT_WRITE, mmap.MAP_SHARED, file, 0)
			os.close(file)
			ctypes.memmove(address, b'new\n', 4)
			${ending#* }" "$A/rdd_1_1" || is $? 137
		exec 5>>"$A/rdd_1_1" 5>&- # waits for the put to end
		holds "$B/rdd_1_1" "${ending%% *}"
	done
}

@test "a put that only a mapping still has open is abandoned if its writer is killed" {
	two_nodes
	write_to "$A/rdd_1_1" old
	start '
		file = os.open(path, os.O_RDWR | os.O_TRUNC)
		os.ftruncate(file, 4)
		ctypes.CDLL(None).mmap(None, 4, mmap.PROT_WRITE, mmap.MAP_SHARED, file, 0)
		os.close(file)
		pause()' "$B/rdd_1_1"
	eventually 30 prints 0 figure_of b .copies
	end_with KILL $!
	exec 5>>"$B/rdd_1_1" 5>&- # waits for the put to end
	holds "$A/rdd_1_1" old
}

@test "a first put outlasts a pause in which its node counted as dead" {
	two_nodes
	start '
		files = [os.open(f"{path}/rdd_1_{n}", os.O_WRONLY | os.O_CREAT) for n in range(2)]
		for file in files:
		    os.write(file, b"before\n")
		    os.setxattr(file, "user.colour", b"green")
		pause()
		os.fchmod(files[0], 0o600)
		for file in files:
		    os.write(file, b"after\n")
		    os.close(file)' "$B"
	freeze b
	eventually 30 prints "" ls "$A"
	thaw b
	finish $!
	for name in rdd_1_0 rdd_1_1; do
		holds "$A/$name" before after
		prints green getfattr --absolute-names --only-values -n user.colour "$A/$name"
	done
	prints 600 stat -c %a "$A/rdd_1_0"
}

@test "a fork does not have the node look through its parent's descriptors" {
	up a
	# To look, the node would open /proc/PID/fd, which inotify would show.
	py '
		import subprocess
		files = [os.open(f"{path}/{n}", os.O_WRONLY | os.O_CREAT) for n in range(200)]
		for file in files:
		    os.write(file, b"x")
		libc = ctypes.CDLL(None)
		watch = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
		in_open = 0x20
		assert libc.inotify_add_watch(watch, f"/proc/{os.getpid()}/fd".encode(), in_open) > 0
		subprocess.run("true")
		try:
		    sys.exit(f"looked: {os.read(watch, 64)}")
		except BlockingIOError:
		    os.listdir(f"/proc/{os.getpid()}/fd")
		    assert os.read(watch, 64)' "$A"
}

@test "Ctrl-Z and fg do not fail a call that is waiting, and Ctrl-C after them ends it" {
	two_nodes
	exec 5>"$A/rdd_1_1"
	for ending in INT none; do
		env --default-signal cat "$B/rdd_1_1" >said 2>&1 3>&- 5>&- &
		waits $!
		kill -STOP $!
		sleep 1 # an interrupted wait would have ended by now
		kill -CONT $!
		waits $!
		[[ $ending == none ]] || end_with $ending $!
	done
	echo whole >&5
	exec 5>&-
	wait $!
	holds said whole
}
