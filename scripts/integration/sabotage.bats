#!/usr/bin/env bats
# The deliberate bugs of scripts/chaos --sabotage still fit the methods that they change.

load cluster
load ../lib/sabotage

# compiles NAME checks that a sabotage finds its method, and that the package then builds.
compiles() {
	local package
	package=$(write_sabotage "$1" "$L")
	go build -C "$package" -overlay "$L/overlay.json" -o /dev/null .
}

@test "the sabotage of replication compiles" { compiles replication; }

@test "the sabotage of revocation compiles" { compiles revocation; }

@test "the sabotage of keeping compiles" { compiles keeping; }

@test "the sabotage of syncing compiles" { compiles syncing; }

@test "the sabotage of the reboot guard compiles" { compiles guard; }

@test "the sabotage of recall compiles" { compiles recall; }
