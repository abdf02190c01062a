#!/usr/bin/env bats
# user.blockfs.atomic, which chooses the names that are written all or nothing.

load cluster

# kill_halfway FILE has a writer killed after its first line.
kill_halfway() {
	start '
		file = open(path, "wb", 0)
		file.write(b"half\n")
		pause()' "$1"
	end_with KILL $!
}

@test "every name below an atomic directory is all or nothing, even one that was there before" {
	two_nodes
	mkdir -p "$A/run/step"
	write_to "$A/run/step/model.pt" old
	set_atomic "$B/run" 1
	kill_halfway "$A/run/step/model.pt"
	kill_halfway "$A/run/step/new.pt"
	holds "$B/run/step/model.pt" old
	eventually 10 prints model.pt names_in "$B/run/step"
	write_to "$A/run/step/model.pt" new
	holds "$B/run/step/model.pt" new

	mv "$A/run/step/model.pt" "$A"
	kill_halfway "$A/model.pt"
	eventually 10 holds "$B/model.pt" half
}

@test "0 makes a BlockId ordinary, and a file's own setting comes before its directory's" {
	two_nodes
	set_atomic "$A" 0
	kill_halfway "$A/rdd_1_1"
	eventually 10 holds "$B/rdd_1_1" half
	write_to "$A/rdd_1_2" old
	set_atomic "$B/rdd_1_2" 1
	kill_halfway "$A/rdd_1_2"
	holds "$B/rdd_1_2" old
}

@test "the attribute shows what is in force, and takes only 1 or 0" {
	two_nodes
	mkdir "$A/dir"
	touch "$A/dir/file" "$A/dir/rdd_1_1"
	fails_with "No such attribute" attribute "$B/dir" atomic
	prints 0 attribute "$B/dir/file" atomic
	prints 1 attribute "$B/dir/rdd_1_1" atomic
	set_atomic "$A" $' 1\r\n'
	fails_with "Invalid argument" set_atomic "$A" always
	prints 1 attribute "$B/dir" atomic
	prints 1 attribute "$B/dir/file" atomic
	prints "" getfattr --absolute-names --dump "$B/dir/file"
	setfattr -x user.blockfs.atomic "$A"
	prints 0 attribute "$B/dir/file" atomic
}
