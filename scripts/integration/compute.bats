#!/usr/bin/env bats
# compute, wait and take.

load cluster

# compute_gated PATH NAME STATUS starts compute as process $!, with its output in NAME.out.
compute_gated() { blockfs compute "$1" -- "${GATED[@]}" "$2" "$3" >"$2.out" 3>&- & }

@test "of three callers the first fails, and exactly one of the others runs the command" {
	three_nodes
	for name in rdd_1_1 plain; do
		mkdir "$L/$name" && cd "$L/$name"
		compute_gated "$A/$name" a 7
		first=$! others=()
		has_started a
		for node in b c; do
			compute_gated "$WORK/$node/$name" $node 0
			others+=($!)
			any_thread_waits $!
		done
		is "$(echo ./*.started)" ./a.started
		touch {a,b,c}.go
		exits 7 $first
		all_succeed "${others[@]}"
		holds a.out
		winner=$(<"$A/$name")
		is "$(echo ./*.started)" "./a.started ./$winner.started"
		holds b.out "$winner"
		holds c.out "$winner"
	done
}

@test "compute passes on input, errors and the exit status, and publishes only a success" {
	two_nodes
	run -3 --separate-stderr blockfs compute "$A/block" -- sh -c 'echo half; echo trouble >&2; exit 3'
	# shellcheck disable=SC2154 # set by run
	is "$output/$stderr" /trouble
	run -127 blockfs compute "$A/block" -- no-such-command
	run -126 blockfs compute "$A/block" -- /dev/null
	is "$(names_in "$B")" ""
	prints HELLO blockfs compute "$A/block" -- tr '[:lower:]' '[:upper:]' <<<hello
	prints HELLO blockfs compute "$B/block" -- false
	prints "" blockfs compute "$A/empty" -- true
	prints "" blockfs compute "$B/empty" -- echo again
}

@test "a signal to compute or to its command ends both, and publishes nothing" {
	two_nodes
	for signal in TERM HUP KILL; do
		compute_gated "$A/block" $signal 0
		has_started $signal
		end_with $signal $!
		eventually 15 test ! -e "/proc/$(<$signal.started)"
	done
	compute_gated "$A/block" child 0
	has_started child
	kill -TERM "$(<child.started)"
	exits 143 $!
	prints fresh blockfs compute "$B/block" -- echo fresh
}

@test "a block whose only holder died is computed again, and the old one never returns" {
	two_nodes
	prints old blockfs compute "$B/rdd_1_1" -- echo old
	crash b
	prints new blockfs compute "$A/rdd_1_1" -- echo new
	up b
	holds "$B/rdd_1_1" new
}

@test "another caller takes over from a killed or frozen node, whose caller can no longer publish" {
	three_nodes
	compute_gated "$B/rdd_1_1" killed 0
	on_killed=$!
	compute_gated "$C/plain" frozen 0
	on_frozen=$!
	has_started killed
	has_started frozen
	freeze c
	crash b
	prints second blockfs compute "$A/rdd_1_1" -- echo second
	prints second blockfs compute "$A/plain" -- echo second
	thaw c
	touch {killed,frozen}.go
	exits 1 $on_killed
	exits 1 $on_frozen
	up b
	for block in {"$A","$B","$C"}/{rdd_1_1,plain}; do eventually 30 holds "$block" second; done
}

@test "wait returns once all are published, and names those that are late" {
	two_nodes
	blockfs wait "$B/later/plain" "$B/taskresult_1" 3>&- &
	waiter=$!
	any_thread_waits $waiter
	mkdir "$A/later"
	write_to "$A/later/plain" text
	exec {draft}>"$A/taskresult_1"
	echo half >&"$draft"
	run -1 blockfs wait --timeout 100ms b/later/plain b/taskresult_1
	is "$output" 'blockfs: error: "b/taskresult_1" was not published within 100ms'
	any_thread_waits $waiter
	exec {draft}>&-
	wait $waiter

	blockfs wait "$B/never" 3>&- &
	any_thread_waits $!
	end_with TERM $!
}

@test "of six takers, one gets the block" {
	two_nodes
	put_random 2M "$A/taskresult_1"
	takers=()
	for taker in {a,b}{1..3}; do
		{ blockfs take "${taker:0:1}/taskresult_1" >"$taker.out" 2>>errors && echo "$taker" >>winners || true; } 3>&- &
		takers+=($!)
	done
	all_succeed "${takers[@]}"
	cmp "$(<winners).out" "$L/taskresult_1"
	cat ./*.out | cmp - "$L/taskresult_1"
	prints 5 grep -ci "no such file" errors
	is_gone "$A/taskresult_1"
}

@test "take leaves a block that is too large, that it could not print, or that is newer" {
	two_nodes
	put_random 1M "$A/result"
	fails_with "more than --max-size" blockfs take --max-size 1023KiB "$B/result"
	run ! sh -c 'blockfs take b/result >/dev/full'
	blockfs take "$B/result" | head -c 1 >/dev/null
	intact "$A/result"

	mkfifo pipe
	blockfs take --max-size 1MiB "$B/result" >pipe 3>&- &
	{
		head -c 1 >got
		write_to "$A/result" newer
		cat >>got
	} <pipe
	wait $!
	cmp got "$L/result"
	holds "$B/result" newer
}
