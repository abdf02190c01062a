#!/usr/bin/env bats
# FIFOs, sockets and device nodes.

load cluster

@test "a FIFO and a socket join the programs of one node, even after another has moved them" {
	two_nodes
	mkfifo -m 640 "$B/fifo"
	prints "fifo 640 0" stat -c '%F %a %s' "$A/fifo"
	chmod 6750 "$B/fifo"
	chown 0:0 "$B/fifo"
	prints 750 stat -c %a "$A/fifo"
	exec 7<>"$B/fifo"
	mv "$A/fifo" "$A/moved"
	timeout 10 bash -c "echo hello >'$B/moved'"
	read -r -t 10 line <&7
	is "$line" hello
	exec 7>&-

	prints hello python3 - <<-'EOF'
		import os, socket
		server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
		server.bind("b/bound")
		server.listen()
		os.rename("a/bound", "a/socket")
		client.connect("b/socket")
		client.send(b"hello")
		print(server.accept()[0].recv(5).decode())
	EOF
	prints $'moved p\nsocket s' find "$A" -mindepth 1 -printf '%f %y\n'

	for command in take warm locate; do fails_with "special file, not a block" timeout 10 blockfs "$command" "$A/moved"; done
	fails_with "not a regular file" timeout 10 blockfs compute "$A/moved" -- echo
	mkfifo "$A/rdd_1_1"
	blockfs rm "$A" --rdd 1
	blockfs fsck "$A"
	rm "$B/moved" "$B/socket" "$B/rdd_1_1"
	prints "" ls "$A"
}

@test "a device node keeps its number through a restart, and cannot be opened" {
	needs_root "a user namespace cannot make device nodes"
	two_nodes
	mknod "$B/null" c 1 3
	mknod "$B/wide" b 4095 1048575
	fails_with "Permission denied" cat "$B/null"
	crash a
	up a
	prints $'character special file 1:3\nblock special file fff:fffff' stat -c '%F %t:%T' "$A/null" "$A/wide"
}
