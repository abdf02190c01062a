#!/usr/bin/env bats
# Open readers see what is added to an ordinary file, and nothing else that happens to it.

load cluster

# follow PATTERN DIR leaves process $! copying files into a new directory as they grow. It only
# reads, so that nothing but the node's own timer can show it new bytes.
follow() {
	mkdir "$2"
	start '
		import glob, time
		files = [(os.open(name, os.O_RDONLY), open(f"{other}/{os.path.basename(name)}", "wb", 0)) for name in glob.glob(path)]
		pause()
		while True:
		    if not sum(out.write(os.read(fd, 1 << 20)) for fd, out in files):
		        time.sleep(0.02)' "$1" "$2"
	kill -USR1 $!
}

# append_both FILE appends standard input to a file, and to its original in $L.
append_both() { tee -a "$L/${1##*/}" >>"$1"; }

@test "tail -f shows appends from either node" {
	two_nodes
	write_to "$A/log" first
	tail -f -s 0.05 "$A/log" >near 3>&- &
	near=$!
	tail -F -s 0.05 "$B/log" >far 3>&- &
	far=$!
	eventually 30 holds near first
	eventually 30 holds far first
	append_to "$A/log" second
	append_to "$B/log" third
	eventually 30 holds near first second third
	eventually 30 holds far first second third
	kill "$near" "$far"
}

@test "a reader that never stats follows files of every size and level" {
	two_nodes
	for level in DISK_ONLY MEMORY_ONLY MEMORY_AND_DISK_2 MEMORY_AND_DISK_SER; do
		mkdir "$A/$level" && set_level "$A/$level" "$level"
		for size in 0 100 1048576 5000000; do
			head -c "$size" <(yes "$level") | append_both "$A/$level/$level-$size"
		done
	done
	follow "$A/*/*" near
	near=$!
	follow "$B/*/*" far
	far=$!
	for writer in "$A" "$B"; do
		for file in "$writer"/*/*; do random 700000 | append_both "$file"; done
		for file in "$writer"/*/*; do
			eventually 30 cmp --silent {"$L",near}/"${file##*/}"
			eventually 30 cmp --silent {"$L",far}/"${file##*/}"
		done
	done
	kill "$near" "$far"
	intact "$B"/*/*
}

@test "a reader that came during the first write follows later appends" {
	two_nodes
	exec 7>"$A/log"
	echo first >&7
	follow "$A/log" seen 7>&-
	follower=$!
	echo second >&7
	exec 7>&-
	append_to "$B/log" third
	append_to "$A/log" fourth
	eventually 30 holds seen/log first second third fourth
	kill "$follower"
}

@test "a reader of an empty file follows a writer on its node that stays open" {
	two_nodes
	: >"$A/log"
	follow "$A/log" seen
	follower=$!
	exec 7>"$A/log"
	echo first >&7
	eventually 30 holds seen/log first
	exec 7>&-
	append_to "$B/log" second
	eventually 30 holds seen/log first second
	kill "$follower"
}

@test "a reader keeps its version through a rewrite, an edit, and any change to a BlockId" {
	two_nodes
	for name in rewritten edited rdd_1_1 grown; do write_to "$A/$name" old; done
	exec 5<"$B/rewritten" 6<"$B/edited" 7<"$B/rdd_1_1" 8<"$B/grown"
	write_to "$A/rewritten" "new and longer"
	overwrite_at "$A/edited" 2 "der and longer"
	append_to "$A/rdd_1_1" more
	append_to "$A/grown" more
	eventually 30 prints 9 bash -c 'stat -c %s - <&8'
	for fd in 5 6 7; do
		prints 4 stat -c %s - <&"$fd"
		prints old cat <&"$fd"
	done
	exec 5<&- 6<&- 7<&- 8<&-
}

@test "a mapping shows what is added to its last page" {
	two_nodes
	: >"$A/log"
	py '
		import ctypes, mmap, time
		def append(text, size):
		    with open(other, "a") as file: file.write(text)
		    while os.fstat(fd).st_size < size: time.sleep(0.01)
		fd = os.open(path, os.O_RDONLY)
		append("one", 3)
		map_file = ctypes.CDLL(None).mmap
		map_file.restype = ctypes.c_void_p
		page = map_file(None, ctypes.c_size_t(4096), mmap.PROT_READ, mmap.MAP_SHARED, fd, ctypes.c_long(0))
		assert ctypes.string_at(page) == b"one"
		append("two", 6)
		assert ctypes.string_at(page) == b"onetwo"' "$B/log" "$A/log"
}
