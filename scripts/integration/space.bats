#!/usr/bin/env bats
# Running out of disk, inodes or memory fails the writer that did it, and nobody else.

load cluster

# image SIZE TYPE [OPTION...] mounts a new filesystem on fs.
image() {
	mount_tmpfs images size=2g
	mount_new_image images/fs fs "$@"
}

# Just over a gibibyte is free on these, so that a draft starts out written by the kernel.
on_xfs() { image 1300M xfs; }
on_ext4() { image 1400M ext4 -m 10; }
on_ext4_without_reserve() { image 1300M ext4 -m 0; }

# FILL defines some Python functions. fill writes until it is refused, and returns how much was
# accepted. skip_ahead takes space more quickly than that, and waits until the node has charged for
# it.
FILL='
import errno, json, subprocess
def skip_ahead(file, size=900 << 20):
    os.posix_fallocate(file, 0, size)
    while json.loads(subprocess.check_output(["blockfs", "status", "--json", "a"]))["nodes"][0]["used"]["disk"] < size:
        pass
    return os.lseek(file, 0, os.SEEK_END)
def fill(file, step=1 << 20):
    data, accepted = b"x" * step, 0
    try:
        while accepted < 2 << 30:
            accepted += os.write(file, data)
    except OSError as refusal:
        assert refusal.errno == errno.ENOSPC, refusal
        return accepted
    raise AssertionError("never refused")
def create(path): return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
'

# The writer ignores the refusal of a large write, and another program frees space before the close.
refused_put_is_not_published() {
	echo good >"$A/rdd_1_1"
	fallocate --length 64M fs/other
	py "$FILL"'
small, large = create("a/rdd_2_1"), create("a/rdd_1_1")
os.write(small, b"small\n")
skip_ahead(large)
fill(large, 96 << 20)
os.unlink("fs/other")
try:
    os.close(large)
    raise AssertionError("the close succeeded")
except OSError as refusal:
    assert refusal.errno == errno.ENOSPC, refusal
os.close(small)'
	holds "$A/rdd_1_1" good
	holds "$A/rdd_2_1" small
}

@test "a put that fills a disk of XFS is not published, and fails no other" {
	on_xfs
	up a --disk fs/disk
	refused_put_is_not_published
}

@test "a put that fills a disk of ext4 without a reserve is not published, and fails no other" {
	on_ext4_without_reserve
	up a --disk fs/disk
	refused_put_is_not_published
}

@test "a put that fills a disk of ext4 up to its reserve is not published, and fails no other" {
	on_ext4
	up a --disk fs/disk
	refused_put_is_not_published
}

# The writer keeps its file open and goes on trying, as a daemon does with its log.
cluster_outlasts_a_greedy_writer() {
	up a --timeout 10s
	echo hello >"$A/other"
	start "$FILL"'
log, stop = create("a/log"), threading.Event()
accepted = [skip_ahead(log) + fill(log) + fill(log, 4096)]
def retry():
    while not stop.wait(0.01):
        accepted.append(fill(log, 4096))
retrying = threading.Thread(target=retry)
retrying.start()
pause()
stop.set()
retrying.join()
os.close(log)
open("accepted", "w").write(str(sum(accepted)))'
	local writer=$!
	up b --timeout 10s
	eventually 15 catalog_has_room
	for i in {1..50}; do echo "$i" >"$B/new$i"; done
	sync "$B"
	holds "$A/other" hello
	py '
log = os.open("a/log", os.O_RDONLY)
assert os.pread(log, 1 << 20, os.fstat(log).st_size - 1).startswith(b"x")'
	finish $writer
	is "$(stat -c %s "$B/log")" "$(<accepted)"
	crash a
	up a --timeout 10s
	rm "$A/log"
	eventually 15 write_to "$A/next" more
}

catalog_has_room() { fallocate --length 24M fs/trial && rm fs/trial; }

@test "the cluster outlasts a file that fills the catalog's XFS" {
	on_xfs
	state_in fs
	cluster_outlasts_a_greedy_writer
}

@test "the cluster outlasts a file that fills the catalog's ext4 without a reserve" {
	on_ext4_without_reserve
	state_in fs
	cluster_outlasts_a_greedy_writer
}

@test "the cluster outlasts a file that fills the catalog's overlayfs" {
	on_ext4_without_reserve
	overlay_on fs
	state_in merged
	cluster_outlasts_a_greedy_writer
}

@test "a writer does not take ext4's reserve for root" {
	on_ext4
	state_in fs
	up a
	py "$FILL"'
log = create("a/log")
skip_ahead(log)
fill(log)
space = os.statvfs("fs")
assert space.f_bfree * space.f_bsize >= 130 << 20, space'
}

stops_at_the_budget() {
	up a --disk "$1/disk:1100MiB"
	prints 1100 py "$FILL"'
log = create("a/log")
print(skip_ahead(log, 1050 << 20) + fill(log) >> 20)'
}

@test "a writer is stopped at the budget of a disk on ext4" {
	on_ext4
	stops_at_the_budget fs
}

@test "a writer is stopped at the budget of a disk on overlayfs" {
	on_ext4
	overlay_on fs
	stops_at_the_budget merged
}

@test "small blocks leave inodes for the catalog" {
	image 128M ext4 -N 600
	state_in fs
	up a
	fails_with "No space left" py 'for i in range(1000): open(f"a/f{i}", "w").write("data\n")'
	(($(stat --file-system --format %d fs) >= 10))
	[[ $(blockfs status "$A") == *"out of inodes"* ]]
	: >"$A/f0"
	crash a
	up a
	holds "$A/f1" data
	rm "$A"/f{1..20}
	echo more >"$A/next"
}

@test "a writer that overflows memory fails no other" {
	up a --memory 16MiB
	set_level "$A" MEMORY_ONLY
	py "$FILL"'
before, greedy, during = create("a/rdd_1_1"), create("a/rdd_2_1"), create("a/rdd_1_2")
os.write(before, b"before\n")
fill(greedy)
fill(greedy, 4096)
os.write(during, b"during\n")
with open("a/rdd_1_3", "w") as after: after.write("after\n")
os.close(before)
os.close(during)
try:
    os.close(greedy)
    raise AssertionError("the close succeeded")
except OSError as refusal:
    assert refusal.errno == errno.ENOSPC, refusal'
	is "$(cat "$A"/rdd_1_{1,2,3} | xargs)" "before during after"
	put_random 12M "$A"/next{1..4} # each tmpfs that was shrunk to stop its writer has its size back
}

uses_mib() { is $(($(figure_of a ".used.$1") >> 20)) "$2"; }

@test "a file shrinks on a full disk, and its reader keeps the old bytes" {
	up a --disk d:20MiB
	up b --disk e:20MiB
	set_level "$A" MEMORY_AND_DISK_2
	put_random 18M "$A/file"
	exec 7<"$A/file"
	truncate --size 15M "$A/file"
	cmp <(head -c 15M "$L/file") "$A/file"
	cmp <(head -c 15M "$L/file") "$B/file"
	cmp "$L/file" - <&7
	exec 7<&-
	eventually 15 uses_mib disk 15
	is_trimmed() { is "$(stat -c %s "$(disk_copies "$1")")" $((15 << 20)); }
	is_trimmed d
	eventually 15 is_trimmed e
	truncate --size 15M "$L/file"
	echo more | tee -a "$L/file" >>"$A/file"
	truncate --size 1M "$A/file" "$L/file"
	intact "$A/file" "$B/file"
	eventually 15 uses_mib disk 1
}

@test "a shrink on a full disk outlives a crash while the file is open" {
	up a --disk d:20MiB
	put_random 18M "$A/file"
	start '
file = os.open("a/file", os.O_WRONLY)
os.ftruncate(file, 16 << 20)
os.ftruncate(file, 15 << 20)
pause()'
	crash a
	end_with KILL $!
	up a --disk d:20MiB
	truncate --size 15M "$L/file"
	eventually 15 intact "$A/file"
	eventually 15 uses_mib disk 15
}

@test "a file that has filled its disk can be emptied" {
	up a --disk d:20MiB
	fails_with "No space left" cp /dev/zero "$A/log"
	: >"$A/log"
	holds "$A/log"
	put_random 19M "$A/next"
}

shrinks_where_another_program_has_left_nothing() {
	up a --disk fs/disk
	put_random 8M "$A"/{emptied,shrunk}
	sync "$A"/{emptied,shrunk}
	py "$FILL"'
filler = create("fs/filler")
space = os.statvfs("fs")
os.posix_fallocate(filler, 0, space.f_bavail * space.f_bsize - (4 << 20))
os.lseek(filler, 0, os.SEEK_END)
fill(filler, 4096)'
	truncate --size 5M "$A/shrunk" "$L/shrunk"
	: >"$A/emptied"
	intact "$A/shrunk"
	holds "$A/emptied"
	eventually 15 uses_mib disk 5
}

@test "files shrink on XFS that another program has filled" {
	on_xfs
	shrinks_where_another_program_has_left_nothing
}

@test "files shrink on ext4 that another program has filled" {
	on_ext4_without_reserve
	shrinks_where_another_program_has_left_nothing
}

@test "a file shrinks in full memory while it is being read" {
	up a --memory 20MiB
	set_level "$A" MEMORY_ONLY
	put_random 18M "$A/file"
	exec 7<"$A/file"
	truncate --size 15M "$A/file"
	cmp "$L/file" - <&7
	exec 7<&-
	cmp <(head -c 15M "$L/file") "$A/file"
	eventually 15 uses_mib memory 15
}

locked_mib() { awk '$1 == "VmLck:" { print int($2 / 1024) }' "/proc/$(pid_of "$1")/status"; }

# drop_pages FILE takes a file out of the page cache.
drop_pages() { sync "$1" && dd if="$1" iflag=nocache count=0 status=none; }

@test "the node locks only pages that are charged to it" {
	on_ext4
	up a --disk fs/disk
	up b
	put_atomic 8M "$A/direct" # the kernel writes it, for the writer
	local direct
	direct=$(disk_copies fs/disk)
	set_level "$A" MEMORY_AND_DISK_2
	put_random 2M "$B/received" # the node writes it
	has_locked() { (($(locked_mib a) > 0)); }
	eventually 15 has_locked
	is "$(locked_mib a)" 2
	drop_pages "$direct"
	eventually 15 prints 10 locked_mib a
}

@test "on overlayfs, what is written to a mapping after the close is kept" {
	overlay_on under
	state_in merged
	two_nodes
	start '
libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
file = os.open("a/file", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
os.write(file, b"old\n")
# Not the mmap module, which keeps a descriptor of its own.
address = libc.mmap(None, 4, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED, file, 0)
os.close(file)
pause()
ctypes.memmove(address, b"new\n", 4)'
	cat "$B/file" >/dev/null # waits for whatever the close has published
	finish $!
	eventually 15 holds "$B/file" new
}

@test "a disk that hangs is reported, and new copies go to the other" {
	image 128M ext4
	up a --disk fs/disk
	echo data >"$A/old"
	down a
	up a --disk fs/disk --disk other
	up b
	freeze_filesystem fs
	rm "$A/old"
	is_reported() { [[ $(timeout 10 blockfs status "$B") == *"fs/disk: is hung"* ]]; }
	eventually 30 is_reported
	for i in {1..20}; do echo "$i" >"$A/new$i"; done
	is "$(cat "$B"/new{1..20})" "$(seq 20)"
	thaw_filesystem
	eventually 15 prints "" disk_copies fs/disk
}

@test "status shows the files that have been set aside" {
	up a
	mkdir a.state/blocks/conflicts
	random 1M | tee a.state/blocks/conflicts/{one,two} >/dev/null
	warns() { [[ $(blockfs status "$A") == *"has 2 files (2.0 MiB) set aside in $WORK/a.state/blocks/conflicts"* ]]; }
	eventually 15 warns
}
