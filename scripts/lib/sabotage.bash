# Deliberate bugs, by which scripts/chaos --sabotage shows that its checks can fail.
# Each makes one method return early, in an overlay for `go build`.

# shellcheck source-path=SCRIPTDIR source=script.bash
source "${BASH_SOURCE[0]%/*}/script.bash"

SABOTAGES="replication, revocation, keeping, syncing, guard or recall"

# write_sabotage NAME DIR writes DIR/overlay.json, and prints the directory of the package that it changes.
write_sabotage() {
	case $1 in
	# A close succeeds with the writer's copy alone.
	replication) prepend_to_method "$2" node/publish attempt replicate 'peer.CancelAll(transfers); return replicas{holders: map[block.NodeID]block.Copy{p.Self: p.Store.State(p.pending.Version.ID)}}' ;;
	# A name changes while other nodes have it cached.
	revocation) prepend_to_method "$2" master revoker send return ;;
	# What is written to an open file, and not synced, dies with its node.
	keeping) prepend_to_method "$2" node/write Draft linkForRecovery return ;;
	# An fsync leaves an open file's bytes on their own node, unpublished.
	syncing) prepend_to_method "$2" node/write Draft trySync 'return false, nil' ;;
	# A master that has lost its power votes as if it had lost nothing.
	guard) prepend_to_method "$2" master/journal election isSafe 'return true' ;;
	# A reservation ends without its node's being told, so other nodes miss the creates that it has deferred.
	recall) prepend_to_method "$2" master reserver recallFrom 'r.mu.Lock(); defer r.mu.Unlock(); r.reservations.ReleaseAll(node); return nil' ;;
	*) fail "--sabotage needs $SABOTAGES" ;;
	esac
}

# prepend_to_method DIR PACKAGE TYPE METHOD STATEMENT
prepend_to_method() {
	local head="^func ([a-z]* \*$3) $4(.*{\$" package file
	package=$(realpath "${BASH_SOURCE[0]%/*}/../../$2")
	file=$(grep --files-with-matches "$head" "$package"/*.go) || fail "there is no $2.$3.$4 to sabotage" || return
	sed "/$head/a $5" "$file" >"$1/sabotaged.go"
	printf '{"Replace": {"%s": "%s"}}' "$file" "$1/sabotaged.go" >"$1/overlay.json"
	echo "$package"
}
