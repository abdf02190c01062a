#!/usr/bin/env bats
# Nodes whose IP address changes.

load cluster

# host NAME IP makes a network namespace, on a bridge that all of a test's hosts share.
host() {
	if [[ ! -e netns ]]; then
		mkdir netns
		ip link add "bridge$BATS_TEST_NUMBER" up type bridge || skip "this kernel has no bridges"
	fi
	touch "netns/$1"
	unshare --net="netns/$1" true
	ip link add "$1$BATS_TEST_NUMBER" up master "bridge$BATS_TEST_NUMBER" type veth peer name eth0 netns "$WORK/netns/$1"
	on "$1" ip link set lo up
	on "$1" ip link set eth0 up
	give_address "$1" "$2"
}

on() { nsenter --net="$WORK/netns/$1" "${@:2}"; }

give_address() {
	on "$1" ip -4 address flush dev eth0
	on "$1" ip address add "$2/24" dev eth0
}

# mount_on NAME [FLAG...]
mount_on() {
	mkdir -p "$WORK/$1"
	on "$1" blockfs mount "$WORK/$1" --name "$1" --host "$1" --state-dir "$WORK/$1.state" --timeout 20s "${@:2}"
}

teardown() {
	# shellcheck disable=SC2034 # for stop_cluster
	local result=0 FOUNDER=a
	stop_cluster || result=1
	umount "$WORK"/netns/*
	return $result
}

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
	mount_on a --listen :7740
	for name in b c; do mount_on $name --listen :7740 --join 10.9.0.1 --master; done
	down c
	give_address c 10.9.0.33
	mount_on c --listen :7740 --join 10.9.0.1 --master
	is_at c 10.9.0.33:7740 a
	eventually 30 prints '[]' status_of a .warnings # its journal is reached too
}

@test "a plain node and the founder follow their machines' addresses" {
	host a 10.9.0.1
	host b 10.9.0.2
	mount_on a --listen :7740
	mount_on b --join 10.9.0.1
	port=$(figure_of b .address | cut -d : -f 2)
	give_address b 10.9.0.22
	is_at b "10.9.0.22:$port" a
	give_address a 10.9.0.11
	is_at a 10.9.0.11:7740 b

	down a
	give_address a 10.9.0.12
	mount_on a --listen :7740
	is_at a 10.9.0.12:7740 b
}
