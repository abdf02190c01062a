#!/usr/bin/env bats
# What other nodes see of an ordinary file, and can do to it, while a writer has it open.

load cluster

@test "other nodes see what is appended, and a new file as it grows, but no half of a rewrite" {
	two_nodes
	write_to "$A/rewritten" old
	mkdir "$A"/{compressed,memory,twice}
	set_level "$A/compressed" MEMORY_AND_DISK_SER
	set_level "$A/memory" MEMORY_ONLY
	set_level "$A/twice" DISK_ONLY_2
	start '
		import time
		def write(name, flags):
		    return os.open(f"{path}/{name}", os.O_WRONLY | os.O_CREAT | flags)
		def read(name):
		    with open(f"{other}/{name}", "rb") as file:
		        return file.read()
		os.write(write("rewritten", os.O_TRUNC), b"half\n")
		files = {f"{level}/{name}": write(f"{level}/{name}", flags)
		    for level in (".", "compressed", "memory", "twice") for name, flags in (("new", os.O_TRUNC), ("log", os.O_APPEND))}
		whole = b""
		for part in b"one\n" * 5000, b"two\n" * 300000:
		    for file in files.values():
		        os.write(file, part)
		    whole += part
		    deadline = time.monotonic() + 30
		    for name in files:
		        while (found := read(name)) != whole:
		            assert whole.startswith(found) and time.monotonic() < deadline, name
		            time.sleep(0.02)
		os.pwrite(files["./new"], b"ONE\n", 0)
		pause()' "$A" "$B"
	holds "$B/rewritten" old
	prints "a b" replicas_of "$B/twice/log"
	prints "a b" replicas_of "$B/twice/new"
	finish $!
	holds "$B/rewritten" half
	prints ONE head -n 1 "$B/new"
	for name in {.,compressed,memory,twice}/{new,log}; do prints 1220000 stat -c %s "$B/$name"; done
	blockfs fsck "$A"
}

@test "a large new file is published when another node looks, and as it is then" {
	two_nodes
	random 20M >"$L/big"
	exec 5>"$A/big"
	cat "$L/big" >&5
	eventually 30 intact "$B/big"
	echo more | tee --append "$L/big" >&5
	eventually 30 intact "$B/big"
	exec 5>&-
	intact "$B/big"
}

@test "an appender's close shows at once, whoever else has the file open" {
	two_nodes
	exec 5<>"$A/edited" 6>"$A/new" 7>>"$A/log"
	for name in edited new log; do
		append_to "$A/$name" one
		holds "$B/$name" one
		append_to "$A/$name" two
		holds "$B/$name" one two
	done
	exec 5>&- 6>&- 7>&-
}

@test "nodes that keep one file open append whole records to it, once and in order" {
	three_nodes
	py '
		from concurrent.futures import ThreadPoolExecutor
		mounts, rounds = other.split(), 5
		together = threading.Barrier(len(mounts), timeout=30)
		def append(writer):
		    with open(f"{path}/{mounts[writer]}/log", "ab", 0) as log:
		        for n in range(rounds * 100):
		            if n % 100 == 0: # nobody goes on, or closes, until all have had a turn
		                together.wait()
		            log.write(b"%d %d %s\n" % (writer, n, b"x" * (n * 37 % 5000)))
		        os.fsync(log)
		        together.wait()
		with ThreadPoolExecutor(len(mounts)) as pool:
		    list(pool.map(append, range(len(mounts))))
		counts = [0] * len(mounts)
		for line in open(f"{path}/a/log"):
		    writer, n, padding = line[:-1].split(" ")
		    assert int(n) == counts[int(writer)] and padding == "x" * (int(n) * 37 % 5000), (writer, n)
		    counts[int(writer)] += 1
		assert counts == [rounds * 100] * len(mounts), counts' "$WORK" "a b b c"
}

@test "a writer that has stopped, or has only mapped the file, lets another node write" {
	two_nodes
	truncate --size 8192 "$A/shared"
	start '
		file = os.open(path, os.O_RDWR)
		mapping = mmap.mmap(file, 0)
		mapping[0] = ord("a")
		mapping.flush()
		os.pwrite(file, b"b", 1)
		pause()
		os.pwrite(file, b"d", 3)' "$A/shared"
	timeout 30 dd of="$B/shared" bs=1 seek=2 conv=notrunc status=none < <(printf c)
	finish $!
	prints abcd head -c 4 "$B/shared"
}

@test "wait returns only at the close, however much has been published, and even if the writer's node is away" {
	two_nodes
	start '
		files = [open(f"{path}/{name}", mode, 0) for name, mode in (("new", "wb"), ("log", "ab"))]
		empty = open(f"{path}/empty", "ab")
		for file in files:
		    file.write(b"part\n")
		pause()' "$B"
	for name in new log; do eventually 30 holds "$A/$name" part; done
	for name in new log empty; do run ! blockfs wait --timeout 100ms "$A/$name"; done
	finish $!
	blockfs wait --timeout 30s "$A"/{new,log,empty}

	start 'log = open(path, "ab", 0); log.write(b"more\n"); pause()' "$B/log"
	eventually 30 holds "$A/log" part more
	crash b
	end_with KILL $!
	run ! blockfs wait --timeout 100ms "$A/log"
	up b
	blockfs wait --timeout 30s "$A/log"
}

# sync_every_way leaves process $! with synced writes to files of b's.
sync_every_way() {
	for name in appended edited rewritten; do write_to "$B/$name" old; done
	start '
		def write(name, flags, text):
		    file = os.open(f"{path}/{name}", flags)
		    os.write(file, text)
		    if not flags & os.O_DSYNC:
		        os.fsync(file)
		write("new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, b"new\n")
		write("appended", os.O_WRONLY | os.O_APPEND | os.O_DSYNC, b"more\n")
		write("edited", os.O_RDWR, b"O")
		write("rewritten", os.O_WRONLY | os.O_TRUNC, b"again\n")
		pause()' "$B"
}

has_all_that_was_synced() {
	holds "$1/new" new
	holds "$1/appended" old more
	holds "$1/edited" Old
	holds "$1/rewritten" again
}

@test "once fsync has returned, other nodes get its bytes" {
	two_nodes
	for level in DISK_ONLY MEMORY_ONLY; do
		set_level "$A" $level
		sync_every_way
		prints 9 stat -c %s "$A/appended"
		has_all_that_was_synced "$A"
		finish $!
		rm "$A"/*
	done
}

@test "at a level with two replicas, synced bytes outlive their writer's node" {
	two_nodes
	set_level "$A" DISK_ONLY_2
	sync_every_way
	crash b
	end_with KILL $!
	has_all_that_was_synced "$A"
	up b
	has_all_that_was_synced "$B"
	prints "" ls "$B.state/blocks/kept"
}

@test "a file that was published as it grew displaces its own checkpoint, and no other block" {
	up a --memory 10MiB
	up b
	set_level "$A" MEMORY_ONLY
	put_random 3M "$A/rdd_1_1"
	exec 7>"$A/growing"
	head -c 2M /dev/zero >&7
	eventually 30 prints $((2 * MIB)) stat -c %s "$B/growing"
	head -c 4M /dev/zero >&7
	exec 7>&-
	cmp "$A/growing" <(head -c 6M /dev/zero)
	intact "$A/rdd_1_1"
}

@test "an open file comes back from its draft if its checkpoint's only copy is lost" {
	needs_root "only a draft that the kernel writes has a checkpoint in another file"
	two_nodes
	start '
		os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL), b"written\n")
		pause()' "$B/log"
	eventually 30 prints 8 stat -c %s "$A/log"
	crash b
	end_with KILL $!
	rm "$B".state/blocks/??/*
	up b
	eventually 30 holds "$A/log" written
}
