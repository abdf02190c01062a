#!/usr/bin/env bats
# Nodes whose IP address changes.

load cluster

# host NAME IP gives a node a network namespace, on a bridge that all of a test's hosts share.
host() {
	local bridge=bridge$BATS_TEST_NUMBER
	[[ -e netns ]] || ip link add "$bridge" up type bridge || skip "this kernel has no bridges"
	add_netns "$1"
	ip link add "$1$BATS_TEST_NUMBER" up master "$bridge" type veth peer name eth0 netns "$WORK/netns/$1"
	in_netns "$1" ip link set eth0 up
	give_address "$1" "$2"
}

give_address() {
	in_netns "$1" ip -4 address flush dev eth0
	in_netns "$1" ip address add "$2/24" dev eth0
}

start_founder() { up a --listen :7740 --timeout 20s; }

# join_founder NAME [FLAG...]
join_founder() { mount_node "$@" --join 10.9.0.1 --timeout 20s; }

# is_at NAME ADDRESS READER checks a node's address, and that another node can read its block.
is_at() {
	eventually 30 prints "$2" status_of "$3" ".nodes[] | select(.name == \"$1\") | .address"
	put_random 1M "$1/from-$2"
	eventually 30 intact "$3/from-$2"
}

@test "a master returns at a new address" {
	host a 10.9.0.1
	host b 10.9.0.2
	host c 10.9.0.3
	start_founder
	for name in b c; do join_founder $name --listen :7740 --master; done
	down c
	give_address c 10.9.0.33
	join_founder c --listen :7740 --master
	is_at c 10.9.0.33:7740 a
	eventually 30 prints '[]' status_of a .warnings # so the leader has reached its journal too
}

@test "a plain node and the founder follow their machines' addresses" {
	host a 10.9.0.1
	host b 10.9.0.2
	start_founder
	join_founder b
	port=$(figure_of b .address | cut -d : -f 2)
	give_address b 10.9.0.22
	is_at b "10.9.0.22:$port" a
	give_address a 10.9.0.11
	is_at a 10.9.0.11:7740 b

	down a
	give_address a 10.9.0.12
	start_founder
	is_at a 10.9.0.12:7740 b
}
