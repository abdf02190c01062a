#!/usr/bin/env bats
# One stuck party holds up nobody else for long.

load user

@test "warm --all gives up on a frozen peer, and its node can stop meanwhile" {
	two_nodes
	up c
	put_random 1M "$A/block"
	blockfs warm --all "$A/block" # leaves connections open, which a frozen peer does not close
	kill -STOP "$(pid_of c)"
	blockfs warm --all "$B/block" 3>&- &
	abandoned=$!
	fails_with "node c: it has stopped answering" timeout 30 blockfs warm --all "$A/block" &
	patient=$!
	waits "$abandoned"
	kill "$abandoned"
	wait "$abandoned" || true
	down b
	wait "$patient"
}
