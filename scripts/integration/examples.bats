#!/usr/bin/env bats
# The scripts in scripts/examples.

load cluster

EXAMPLES=$BATS_TEST_DIRNAME/../examples

# counts_right DIRECTORY compares wordcount on three nodes with a plain pipeline.
counts_right() {
	"$EXAMPLES/wordcount" "$1" "$A" "$B" "$C" >got
	find "$1/" -type f -exec awk 1 {} + | LC_ALL=C tr -cs A-Za-z '\n' | LC_ALL=C sort | uniq -c | awk 'NF == 2' >want
	[[ -s want ]] && cmp got want
}

@test "wordcount equals sort | uniq -c over the Go source tree" {
	sources=$(go env GOROOT)/src
	((BLOCKFS_TEST_PASSTHROUGH)) || sources+=/net/http # the whole tree is counted once
	three_nodes
	counts_right "$sources"
	is "$(names_in "$A")" ""
}

@test "wordcount fails, names the map and prints no count if a map's only holder is dead" {
	three_nodes
	echo some words >"$L/text"
	# This blockfs holds the reducers back.
	mkdir bin
	cat >bin/blockfs <<-END
		#!/bin/sh
		[ "\$2" != read ] || { echo >reduce.started; until [ -e reduce.go ]; do sleep 0.02; done; }
		exec "$(command -v blockfs)" "\$@"
	END
	chmod +x bin/blockfs
	PATH=$WORK/bin:$PATH "$EXAMPLES/wordcount" "$L" "$A" "$B" "$C" >got 2>errors 3>&- &
	has_started reduce
	crash c
	touch reduce.go
	if wait $!; then fail "it succeeded"; fi
	holds got
	grep "map 2" errors
}

@test "broadcast-model hands a file to every node" {
	three_nodes
	random 9M >model
	sum=$(cksum <model)
	prints "$(printf "%s: $sum\n" a b c)" "$EXAMPLES/broadcast-model" model a b c
	is "$(names_in "$A")" ""
}

@test "cached-command runs each command line once in the cluster" {
	two_nodes
	# shellcheck disable=SC2016 # for another shell
	expensive=(sh -c 'echo "$0" | tee -a runs')
	for node in "$A" "$B"; do
		prints one "$EXAMPLES/cached-command" "$node" "${expensive[@]}" one
		prints two "$EXAMPLES/cached-command" "$node" "${expensive[@]}" two
		run -3 "$EXAMPLES/cached-command" "$node" sh -c 'echo failed >>runs; exit 3'
	done
	holds runs one two failed failed
}
