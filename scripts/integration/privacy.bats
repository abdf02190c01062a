#!/usr/bin/env bats
# What others can see: on the wire between two machines, and on disk.

load cluster

MARKER=visible-to-anyone-who-listens

# record writes every packet on the wire to the file capture, and those of UDP to
# the file datagrams too. Its process is $RECORDER.
record() {
	python3 - 3>&- <<-END &
		import socket
		ALL_PROTOCOLS, IP_PROTOCOL_AT = 3, 23
		wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
		wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4 << 20)
		wire.bind(("wire", ALL_PROTOCOLS))
		with open("datagrams", "wb", buffering=0) as datagrams, open("capture", "wb", buffering=0) as capture:
		    while packet := wire.recv(1 << 17):
		        if packet[IP_PROTOCOL_AT] == socket.IPPROTO_UDP:
		            datagrams.write(packet)
		        capture.write(packet)
	END
	RECORDER=$!
	eventually 15 test -e capture
}

# end_recording returns once all that was sent before it is in the capture.
end_recording() {
	echo end-of-recording >/dev/udp/10.0.0.2/9
	eventually 15 grep -q end-of-recording capture
	kill "$RECORDER"
	ip link delete wire
}

# exchange A_FLAG B_FLAG moves a block by a get, and one by replication. Whatever
# the flags, neither gossip nor the secret may be seen.
exchange() {
	add_wired_netns b 10.0.0.1 10.0.0.2
	record
	up a --listen 10.0.0.1:7740 "$1"
	mount_node b --join 10.0.0.1:7740 "$2"
	for name in fetched replicated; do
		yes "$MARKER-$name" | head -c 32K >"$L/$name"
	done
	cp "$L/fetched" "$A"
	intact "$B/fetched"
	set_level "$A" DISK_ONLY_2
	cp "$L/replicated" "$B"
	intact "$A/replicated"
	mkdir "$B/$MARKER-name"
	# Gossip labels its packets with the cluster's id, in the clear. Unencrypted, it would show the
	# nodes' ids too.
	eventually 15 grep -qF "$(identity_of a cluster)" datagrams
	down b
	end_recording
	(($(stat -c %s capture) > 64 << 10))
	run -1 grep -cF -e "$(identity_of a node)" -e "$(identity_of b node)" datagrams
	run -1 grep -cFf secret capture
}

identity_of() { jq --exit-status --raw-output ".value.$2" "$1.state/node.json"; }

seen() { grep -aoE "$MARKER-(fetched|replicated|name)" capture | sed "s/$MARKER-//" | sort -u | xargs; }

@test "data between machines is encrypted" {
	exchange --plaintext=false --plaintext=false
	is "$(seen)" ""
}

@test "--plaintext on one end changes nothing" {
	exchange --plaintext=false --plaintext
	is "$(seen)" ""
}

@test "--plaintext on both ends turns encryption off" {
	exchange --plaintext --plaintext
	is "$(seen)" "fetched name replicated"
}

@test "nodes listen on loopback unless told otherwise" {
	up a
	up b
	is "$(ss --no-header --listening --numeric --tcp --udp | awk '{ print $5 }' | cut -d: -f1 | sort -u)" 127.0.0.1
}

@test "the secret, state and disks are closed to other users, whatever the umask" {
	umask 000
	up a
	up b --disk disk
	set_level "$A" DISK_ONLY_2
	put_random 1M "$A/block"
	is "$(stat -c %a secret a.state b.state disk/blocks | xargs)" "600 700 700 700"
	is "$(stat -c %a a.state/{node.json,log} "$(disk_copies a.state)" "$(disk_copies disk)" | sort -u)" 600
	[[ $(findmnt --noheadings --output OPTIONS "$A") == *nosuid,nodev* ]]
}

@test "a secret that others can read is refused" {
	up a
	chmod 644 secret
	fails_with "open to other users" up b
}

@test "the secret is in no argument, environment, log, state or report" {
	up a
	up b
	set_level "$A" DISK_ONLY_2
	put_random 1M "$B/block"
	(umask 077 && rev secret >other)
	{
		blockfs compute "$B/environment" -- env
		blockfs reserve "$B" 1M -- env
		blockfs status --json "$B"
		cat /proc/{"$(pid_of a)","$(pid_of b)"}/{cmdline,environ}
	} >shown
	run -1 up c --secret-file other
	echo "$output" >>shown
	grep -q "different cluster secret" shown
	run -1 grep -rlF -f secret -f other shown {a,b,c}.state
}
