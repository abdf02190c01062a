#!/usr/bin/env bats
# With passthrough the kernel moves the bytes, and without it the node does.

load cluster

# needs_no_node read|write PATH NODE prints 1 if a call on an open file returns while its node is
# frozen, and 0 if it does not.
needs_no_node() {
	python3 - "$1" "$2" "$(pid_of "$3")" $((BLOCKFS_TEST_PASSTHROUGH ? 30 : 1)) <<-END
		import concurrent.futures, glob, os, signal, sys, time
		call, path, node, timeout = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])

		file = open(path, call[0] + "b", buffering=0)
		use = (lambda: len(file.read(4096))) if call == "read" else (lambda: file.write(bytes(4096)))
		use()
		file.seek(3 << 20)  # beyond what was read ahead

		os.kill(node, signal.SIGSTOP)
		while any(") T " not in open(stat).read() for stat in glob.glob(f"/proc/{node}/task/*/stat")):
		    time.sleep(0.01)
		result = concurrent.futures.ThreadPoolExecutor().submit(use)
		done, _ = concurrent.futures.wait([result], timeout)
		os.kill(node, signal.SIGCONT)
		if result.result() == 4096:
		    print(len(done))
	END
}

@test "reads of a copy in memory" {
	up a
	set_level "$A" MEMORY_ONLY
	put_random 4M "$A/block"
	is "$(needs_no_node read "$A/block" a)" "$BLOCKFS_TEST_PASSTHROUGH"
}

@test "reads of a copy on disk, and of a cached copy" {
	up a
	up b
	put_random 4M "$A/block"
	is "$(needs_no_node read "$A/block" a)" "$BLOCKFS_TEST_PASSTHROUGH"
	is "$(needs_no_node read "$B/block" b)" "$BLOCKFS_TEST_PASSTHROUGH"
}

@test "writes of a fresh draft" {
	up a
	is "$(needs_no_node write "$A/block" a)" "$BLOCKFS_TEST_PASSTHROUGH"
	is "$(stat -c %s "$A/block")" $(((3 << 20) + 4096))
}
