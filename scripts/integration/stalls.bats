#!/usr/bin/env bats
# A node that hangs holds up no other for long.

load cluster

@test "warm --all gives up on a frozen peer, and its node can stop meanwhile" {
	two_nodes
	up c
	put_random 1M "$A/block"
	blockfs warm --all "$A/block" # leaves connections open, which a frozen peer does not close
	freeze c
	blockfs warm --all "$B/block" 3>&- &
	abandoned=$!
	fails_with "node c: it has stopped answering" timeout 30 blockfs warm --all "$A/block" &
	waiter=$!
	waits "$abandoned"
	kill "$abandoned"
	wait "$abandoned" || true
	down b
	wait "$waiter"
}
