#!/usr/bin/env bats
# The two kinds of name: a BlockId is put whole or not at all, and any other is a file.

load cluster

# half_write FILE leaves process $! halfway through writing two lines.
half_write() {
	start '
		file = open(path, "wb", 0)
		file.write(b"first\n")
		pause()
		file.write(b"second\n")
		file.close()' "$1"
}

# waiting OUTPUT COMMAND... leaves a command waiting for its node, as process $!.
waiting() {
	"${@:2}" >"$1" 2>&1 3>&- &
	waits $!
}

@test "readers of a put in progress get the last version" {
	two_nodes
	write_to "$A/rdd_1_1" old
	half_write "$A/rdd_1_1"
	holds "$A/rdd_1_1" old
	holds "$B/rdd_1_1" old
	finish $!
	holds "$A/rdd_1_1" first second
	holds "$B/rdd_1_1" first second
}

@test "readers of a first put wait, then read all of it" {
	two_nodes
	half_write "$A/rdd_1_1"
	writer=$!
	waiting "$L/near" cat "$A/rdd_1_1"
	near=$!
	waiting "$L/far" cat "$B/rdd_1_1"
	far=$!
	finish "$writer"
	wait "$near"
	wait "$far"
	holds "$L/near" first second
	holds "$L/far" first second
}

@test "readers of a first put get ENOENT if its writer is killed" {
	two_nodes
	half_write "$A/rdd_1_1"
	writer=$!
	waiting "$L/near" cat "$A/rdd_1_1"
	near=$!
	waiting "$L/far" cat "$B/rdd_1_1"
	far=$!
	end_with KILL "$writer"
	wait "$near" "$far" || true
	holds "$L/near" "cat: $A/rdd_1_1: No such file or directory"
	holds "$L/far" "cat: $B/rdd_1_1: No such file or directory"
	prints "" ls -A "$B"
}

@test "readers of a file share its draft on its node, and elsewhere get the last version or a new file so far" {
	two_nodes
	write_to "$A/old" old
	half_write "$A/old"
	rewriter=$!
	half_write "$A/new"
	creator=$!
	holds "$A/old" first
	holds "$A/new" first
	eventually 30 holds "$B/new" first
	holds "$B/old" old
	finish "$rewriter"
	finish "$creator"
	holds "$B/old" first second
	holds "$B/new" first second
}

@test "a second put waits on any node, then replaces the first everywhere" {
	two_nodes
	write_to "$L/later" later
	for mount in "$A" "$B"; do
		half_write "$A/rdd_1_1"
		first=$!
		waiting "$L/said" cp "$L/later" "$mount/rdd_1_1"
		finish "$first"
		wait $!
		holds "$A/rdd_1_1" later
		holds "$B/rdd_1_1" later
	done
}

@test "a second put takes over from a first that is killed" {
	two_nodes
	write_to "$L/later" later
	half_write "$A/rdd_1_1"
	first=$!
	waiting "$L/said" cp "$L/later" "$B/rdd_1_1"
	end_with KILL "$first"
	wait $!
	holds "$A/rdd_1_1" later
}

@test "writers of a file on one node share its draft" {
	two_nodes
	half_write "$A/file"
	overwrite_at "$A/file" 0 FIRST
	finish $!
	holds "$B/file" FIRST second
}

@test "of two rewrites of a file on different nodes, the last close wins" {
	two_nodes
	half_write "$A/file"
	write_to "$B/file" "opened last, closed first"
	holds "$B/file" "opened last, closed first"
	finish $!
	holds "$A/file" first second
	holds "$B/file" first second
}

@test "making a file, without writing it, undoes no other node's write" {
	two_nodes
	exec 5>>"$A/file"
	write_to "$B/file" kept
	exec 5>&-
	holds "$A/file" kept
}

@test "an append to a file that is being rewritten opens at once, and writes after the close" {
	two_nodes
	write_to "$A/log" old
	exec 5>"$A/log"
	echo first >&5
	exec 6>>"$B/log"
	env echo third >&6 3>&- 5>&- &
	waits $!
	echo second >&5
	exec 5>&- 6>&-
	wait $!
	holds "$A/log" first second third
}

@test "no append or write in place is lost when nodes race" {
	two_nodes
	truncate -s 120 "$A/table"
	scribble() {
		for n in $(seq "$2" 3 119); do
			append_to "$1/log" "$n"
			overwrite_at "$1/table" "$n" x
		done
	}
	scribble "$A" 0 3>&- &
	one=$!
	scribble "$B" 1 3>&- &
	scribble "$B" 2
	wait "$one"
	wait $!
	prints "$(seq 0 119)" sort -n "$A/log"
	prints "$(printf 'x%.0s' {1..120})" cat "$A/table"
}

# kill_writer SIGNAL CODE kills a process that has written a put, a first put and a file.
kill_writer() {
	write_to "$A/rdd_1_1" old
	write_to "$A/file" old
	start "
files = []
def write():
    for name in 'rdd_1_1', 'rdd_1_2', 'file':
        files.append(os.open(f'{path}/{name}', os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
        os.write(files[-1], b'half\n')
$2
pause()" "$A"
	end_with "$1" $!
	for mount in "$B" "$A"; do
		holds "$mount/rdd_1_1" old
		fails_with "No such file" cat "$mount/rdd_1_2"
		holds "$mount/file" half
	done
}

@test "a signal undoes a writer's puts, and leaves its files" {
	two_nodes
	ulimit -c 0
	for signal in KILL TERM INT HUP PIPE SEGV ABRT; do kill_writer $signal 'write()'; done
}

@test "a signal to a writer with threads undoes its puts, and leaves its files" {
	two_nodes
	ulimit -c 0
	for signal in KILL TERM SEGV; do
		kill_writer $signal 'idle_threads(); write()'
		kill_writer $signal 'idle_threads(); in_thread(write)'
	done
}

@test "a command killed under a shell's redirection puts nothing" {
	two_nodes
	write_to "$A/rdd_1_1" old
	sh -c 'echo half; kill -KILL $$' >"$A/rdd_1_1" || is $? 137
	holds "$B/rdd_1_1" old
}

@test "a writer with threads that exits without closing has put its block, even if it failed" {
	two_nodes
	for code in {0..5}; do
		run "-$code" py "
			idle_threads()
			os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), b'$code\n')
			in_thread(lambda: os._exit($code))" "$A/rdd_1_1"
		holds "$B/rdd_1_1" "$code"
	done
}

@test "only the opener's death undoes a put" {
	two_nodes
	exec 5>"$A/rdd_1_1"
	yes | head >&5
	run -137 sh -c 'echo child >&5; kill -KILL $$'
	exec 5>&-
	holds "$B/rdd_1_1" y y y y y y y y y y child
}

@test "a put stays unpublished while its writer runs other programs" {
	two_nodes
	write_to "$A/rdd_1_1" old
	start '
		import subprocess
		file = open(path, "wb", 0)
		for _ in range(20):
		    file.write(b"half\n")
		    subprocess.run("true", close_fds=False)
		pause()' "$A/rdd_1_1"
	holds "$B/rdd_1_1" old
	end_with KILL $!
	holds "$B/rdd_1_1" old
}

@test "when a node dies mid-write, puts are undone and files come back as last synced" {
	two_nodes
	write_to "$A/rdd_1_1" old
	write_to "$B/closed" closed
	start '
		files = [open(f"{path}/{name}", "ab", 0) for name in ("rdd_1_1", "rdd_1_2", "closed", "synced")]
		files[-1].write(b"synced\n")
		os.fsync(files[-1])
		for file in files:
		    file.write(b"later\n")
		pause()' "$B"
	writer=$!
	waiting "$L/said" cat "$A/rdd_1_2"
	crash b
	end_with KILL "$writer"
	wait $! || true
	holds "$L/said" "cat: $A/rdd_1_2: No such file or directory"
	holds "$A/rdd_1_1" old
	up b
	holds "$B/rdd_1_1" old
	is_absent "$B/rdd_1_2"
	for name in closed synced; do holds "$A/$name" $name || holds "$A/$name" $name later; done
	write_to "$A/rdd_1_1" "no longer locked"
}

@test "a wait for a writer ends with EBUSY" {
	up founder # its election may take longer than the others' timeout
	BLOCKFS_TIMEOUT=1s two_nodes
	half_write "$A/rdd_1_1"
	put=$!
	half_write "$A/file"
	for mount in "$A" "$B"; do
		fails_with busy cat "$mount/rdd_1_1"
		fails_with busy write_to "$mount/rdd_1_1" rival
	done
	fails_with busy append_to "$B/file" rival
	finish "$put"
	finish $!
	holds "$B/rdd_1_1" first second
	holds "$B/file" first second
}

@test "a wait for a writer can be interrupted" {
	BLOCKFS_TIMEOUT=1h two_nodes
	half_write "$A/rdd_1_1"
	writer=$!
	for mount in "$A" "$B"; do
		waiting "$L/said" cat "$mount/rdd_1_1"
		end_with TERM $!
		waiting "$L/said" truncate -s 0 "$mount/rdd_1_1"
		end_with KILL $!
	done
	finish "$writer"
	holds "$B/rdd_1_1" first second
}

@test "stat, listing, rename and unlink wait neither for a writer nor for its waiters" {
	BLOCKFS_TIMEOUT=1h two_nodes
	for mount in "$A" "$B"; do
		half_write "$A/rdd_1_1"
		writer=$!
		waiting "$L/said" cat "$mount/rdd_1_1"
		timeout 30 stat "$mount/rdd_1_1"
		timeout 30 ls -l "$mount"
		timeout 30 mv "$mount/rdd_1_1" "$mount/rdd_1_2"
		timeout 30 rm "$mount/rdd_1_2"
		finish "$writer"
		wait $! || true
		prints "" ls -A "$A"
	done
}

@test "a reader always gets one whole version of a name that is overwritten in a loop" {
	two_nodes
	for name in rdd_1_1 file; do
		printf 0 >"$A/$name"
		py '
			for n in range(1, 151):
			    with open(path, "wb") as file:
			        file.write(bytes([n]) * n * 2000)' "$A/$name" 3>&- &
		py '
			last = 0
			while last < 150:
			    data = open(path, "rb").read()
			    if data != b"0":
			        assert data[0] >= last and data == data[:1] * data[0] * 2000
			        last = data[0]' "$B/$name"
		wait $!
	done
}

@test "nodes that write and remove one name in a race get no error" {
	two_nodes
	churn() {
		py '
			from pathlib import Path
			for _ in range(500):
			    Path(path).write_text("text")
			    Path(path).unlink(missing_ok=True)' "$1"
	}
	for name in rdd_1_1 file; do
		churn "$A/$name" 3>&- &
		churn "$B/$name"
		wait $!
	done
}

@test "a compressed put that filled its disk is not published" {
	mount_tmpfs disk size=1100m # roomy enough for the kernel to write drafts
	up a --disk disk
	set_level "$A" MEMORY_ONLY_SER
	write_to "$A/rdd_1_1" old
	exec 5>"$A/rdd_1_1"
	fallocate --length $(($(df --output=avail disk | tail -1) - 10240))K disk/filler
	fails_with "No space left" bash -c 'head -c 20M /dev/zero >&5'
	exec 5>&-
	holds "$A/rdd_1_1" old
}

@test "children that write to a high descriptor of their parent's are replicated once" {
	two_nodes
	set_level "$A" DISK_ONLY_2
	py '
		import subprocess
		low = [open("/dev/null") for _ in range(70)]
		with open(path, "wb") as out:
			for _ in range(8):
				subprocess.run(["head", "-c", "1M", "/dev/urandom"], stdout=out, check=True)' "$A/rdd_1_1"
	prints "a b" replicas_of "$B/rdd_1_1"
	(($(figure_of a .sent) < 10 << 20))
}

@test "take does not remove a put that is under way" {
	two_nodes
	write_to "$A/taskresult_1" one
	exec 5>"$B/taskresult_1"
	echo two >&5
	blockfs take "$A/taskresult_1" >taken 3>&- 5>&- &
	eventually 30 holds taken one
	exec 5>&-
	wait $!
	holds "$A/taskresult_1" two
}
