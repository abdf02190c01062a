#!/usr/bin/env bats
# Disk copies, catalogs and state that have changed since a node left them.

load cluster

IN_THIRD_CHUNK=2500000 # an offset

has_good_copy() { cmp "$L/block" "$(disk_copies "$1.state")"; }

replicated_block() {
	up a
	up b --rack near
	set_level "$A" DISK_ONLY_2
	put_atomic 8M "$A/block"
}

stopped_cluster() {
	replicated_block
	down b
	down a
}

# found_another leaves the state of another cluster in other.state.
found_another() {
	mount_node other
	echo data >other/block
	down other
}

# cluster_returns checks that a refused start has damaged nothing.
cluster_returns() {
	has_good_copy a
	has_good_copy b
	up a
	up b
	intact "$A/block" "$B/block"
}

@test "a damaged copy is not served after a start, and is replaced" {
	replicated_block
	down b
	flip_bit "$(disk_copies b.state)" $IN_THIRD_CHUNK
	up b
	intact "$B/block"
	eventually 15 has_good_copy b
	eventually 15 prints "a b" replicas_of "$A/block"
}

@test "a damaged copy is not served to a peer, and is replaced" {
	replicated_block
	up c --rack near
	flip_bit "$(disk_copies b.state)" $IN_THIRD_CHUNK
	intact "$C/block"
	# Repair takes c's cached copy if it has heard of that by then.
	repaired_on() { prints "a $1" replicas_of "$A/block" && has_good_copy "$1"; }
	repaired() { repaired_on b || repaired_on c; }
	eventually 15 repaired
}

@test "a damaged copy that is the only one fails the read" {
	up a
	up b
	put_atomic 8M "$B/block"
	down b
	flip_bit "$(disk_copies b.state)" $IN_THIRD_CHUNK
	up b
	fails_with "Input/output error" cat "$A/block"
	fails_with "Input/output error" cat "$B/block"
	is "$(ls "$A")" block
}

@test "a master whose catalog was wiped is refused" {
	stopped_cluster
	mv a.state/catalog catalog
	fails_with "catalog is empty" up a
	rm -rf a.state/catalog
	mv catalog a.state/catalog
	cluster_returns
}

@test "a master with another cluster's catalog is refused" {
	stopped_cluster
	found_another
	mv a.state/catalog catalog
	mv other.state/catalog a.state/catalog
	fails_with "another cluster" up a
	rm -r a.state/catalog
	mv catalog a.state/catalog
	cluster_returns
}

@test "a node refuses a new cluster at its master's address" {
	stopped_cluster
	mount_node other
	fails_with "belongs to cluster" up b
	down other
	cluster_returns
}

@test "a disk of another cluster or node is refused" {
	stopped_cluster
	fails_with "holds blocks of another cluster" mount_node other --disk b.state
	fails_with "holds blocks of another node" up a --disk b.state
	cluster_returns
}

@test "state of a newer format is refused" {
	stopped_cluster
	for marker in a.state/node.json a.state/blocks/disk.json; do
		cp $marker saved
		jq '.format = 999' saved >$marker
		fails_with "$marker has format 999" up a
		cp saved $marker
	done
	cluster_returns
}

@test "a state file with a damaged id is refused" {
	up a
	down a
	mv a.state/node.json whole
	for id in "" a/b/c/d/e/f/g/h/i/j/k/l/m/n; do
		jq --arg id "$id" '.value.node = $id' whole >a.state/node.json
		fails_with "node.json is damaged" up a
	done
}

@test "damage that leaves no trace is found once the copy has left memory" {
	[[ $(stat --file-system --format %T .) != tmpfs ]] || skip "a file on tmpfs never leaves memory"
	up a
	set_level "$A" DISK_ONLY
	put_atomic 3M "$A/block"
	local copy
	copy=$(disk_copies a.state)
	rot "$copy" $IN_THIRD_CHUNK
	sync "$copy"
	fails_from_disk() { dd if="$copy" iflag=nocache count=0 status=none && fails_with "Input/output error" cat "$A/block"; }
	eventually 20 fails_from_disk
}
