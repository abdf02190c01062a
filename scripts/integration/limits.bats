#!/usr/bin/env bats
# Each limit can be reached, what is beyond it is refused with its cause, and a
# node that has stopped answering holds up only those who need it.

load cluster

# repeated COUNT prints a string of that length.
repeated() { printf "%$1s" | tr ' ' x; }

@test "a name has up to 255 bytes, and a symlink's target 4,095" {
	two_nodes
	longest=$(repeated 255)
	write_to "$A/$longest" text
	for command in touch mkdir "mv $A/$longest" "blockfs wait" "blockfs locate"; do
		# shellcheck disable=SC2086 # some have arguments
		fails_with "name too long" $command "$A/${longest}x"
	done
	holds "$B/$longest" text
	ln -s "$(repeated 4095)" "$A/link"
	prints "$(repeated 4095)" readlink "$B/link"
}

@test "a file's attributes take up to 128 KiB, and can always be listed" {
	two_nodes
	touch "$A/large" "$A/many"
	value=$(repeated 60000)
	for name in one two; do setfattr -n user.$name -v "$value" "$A/large"; done
	fails_with "No space" setfattr -n user.three -v "$value" "$B/large"
	grep -q "attributes can take at most 131072 bytes" b.state/log
	prints "$value" getfattr --absolute-names --only-values -n user.two "$B/large"

	fails_with "No space" py 'for n in range(1000): os.setxattr(path, f"user.{n:0250}", b"")' "$A/many"
	set_level "$A/many" DISK_ONLY
	py 'assert len(os.listxattr(path)) > 240' "$B/many"
}

@test "a block has up to 1 TiB" {
	up a
	write_to "$A/block" text
	fails_with "File too large" truncate --size $((2 ** 40 + 1)) "$A/block"
	fails_with "File too large" overwrite_at "$A/block" $((2 ** 40)) x
	holds "$A/block" text
	fails_with "File too large" dd if=/dev/zero of="$A/rdd_1_1" bs=1 count=1 seek=$((2 ** 40))
}

@test "a file has up to 4,096 locked ranges" {
	up a
	touch "$A/file"
	prints "4096 No locks available" py '
		file = open(path, "r+")
		try:
		    for held in range(5000):
		        fcntl.lockf(file, fcntl.LOCK_EX, 1, 2 * held)
		except OSError as refusal:
		    print(held, refusal.strerror)' "$A/file"
}

@test "a command's request has up to 8 KiB" {
	up a
	fails_with "at most 8192 bytes" blockfs locate --match "$(repeated 8192)" "$A"
}

@test "a node with too many files open refuses more, and goes on serving the cluster" {
	up a
	prlimit --pid "$(pid_of a)" --nofile=300
	up b
	for n in {1..400}; do write_to "$A/block$n" "$n"; done
	start '
		files = []
		try:
		    for n in range(1, 401):
		        files.append(open(f"{path}/block{n}"))
		except OSError as refusal:
		    print(refusal.strerror, flush=True)
		pause()' "$A" >said
	holds said "Too many open files in system"
	up c
	holds "$C/block400" 400
	write_to "$C/new" text
	finish $!
	prints "$(seq 400)" cat "$A"/block{1..400}
}

@test "a frozen node holds up nobody else, whatever it was doing" {
	three_nodes
	set_level "$A" DISK_ONLY_2
	put_random 32M "$A/large"
	write_to "$A/leased" old
	holds "$C/leased" old
	start '
		reader, writer = open(f"{path}/large", "rb"), open(f"{path}/rdd_1_1", "wb")
		reader.read(1 << 20)
		writer.write(bytes(4 << 20))
		fcntl.flock(reader, fcntl.LOCK_EX)
		pause()' "$C"
	freeze c

	put_random 4M "$A/from-a" "$B/from-b"
	write_to "$B/leased" new
	intact "$B"/{large,from-a} "$A/from-b"
	holds "$A/leased" new
	is "$(replicas_of "$A/from-a") $(replicas_of "$A/from-b")" "a b a b"
	flock --wait 30 "$B/large" true
	write_to "$A/rdd_1_1" another

	thaw c
	end_with KILL $!
	holds "$C/leased" new
	holds "$C/rdd_1_1" another
}
