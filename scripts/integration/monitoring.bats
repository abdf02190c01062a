#!/usr/bin/env bats
# top, recent errors, logs, bench, and what --http serves.

load cluster

# http PORT PATH [CURL FLAG...] prints a reply's body, and fails unless it is a success.
http() { curl --silent --show-error --fail --noproxy '*' --max-time 20 "${@:3}" "http://127.0.0.1:$1$2"; }
api() { http 7751 "/api/$1" --header @<(echo "Authorization: Bearer $(<"$WORK/b.state/http-token")") | jq --compact-output "$2"; }
metric() { http 7751 /metrics | awk -v name="blockfs_$1" '$1 == name { printf "%d\n", $2 }'; }
as_nobody() { as_uid 65534 "$@"; }

@test "--http serves metrics and health to all, and names only for the token" {
	up a
	up b --http 7751 2>said
	token=$(<b.state/http-token)
	is "$(stat -c %a b.state/http-token)" 600
	[[ $(<said) == *"url=http://127.0.0.1:7751 token_file=$WORK/b.state/http-token"* && $(<said) != *"$token"* ]]
	is "$(ss -Hltn 'sport = 7751' | awk '{ print $4 }')" 127.0.0.1:7751
	mkdir "$A/job"
	put_random 1M "$A/job/rdd_3_0"
	intact "$B/job/rdd_3_0" "$B/job/rdd_3_0"

	prints ok http 7751 /healthz
	prints "$MIB" metric 'opened_bytes_total{tier="remote"}'
	prints 1 metric 'opened_blocks_total{tier="memory"}'
	prints "$MIB" metric received_bytes_total
	prints 1 metric cluster_blocks
	fails_with 401 http 7751 /api/storage
	fails_with 401 http 7751 /api/storage --header @<(echo "Authorization: Bearer $(<secret)")
	fails_with 431 http 7751 /healthz --header "Long: $(printf %020000d 0)"
	prints '["/job/","rdd 3","MEMORY_AND_DISK",1]' api storage '.groups.top[0] | [.path, .group, .level, .cached]'
	prints '["/job/rdd_3_0"]' api 'search?q=JOB/rdd' '[.blocks[].path]'
	prints '["a","b"]' api nodes '[.nodes[].name]'
	fails_with "--http: listen tcp 127.0.0.1:7751" up c --http :7751
	fails_with "not a port" up c --http localhost

	crash a
	eventually 20 fails_with 503 http 7751 /healthz
	prints 0 metric registered
	up a
	eventually 20 prints ok http 7751 /healthz
}

@test "top shows what each node does, and ends at Ctrl-C" {
	two_nodes
	fails_with "at least 500ms" blockfs top "$A" --interval 1ms
	fails_with "not in a blockfs mount" blockfs top "$L"
	env --default-signal=INT blockfs top "$A" --json --interval 500ms >reports 3>&- &
	top=$!
	is_busy() {
		put_random 100K "$A/x" && intact "$B/x" &&
			jq --slurp --exit-status '[.[].nodes | map(.per_second)] | any(.[0].written.bytes > 0) and any(.[1].remote_hits.blocks > 0 and .[1].received > 0)' reports >/dev/null
	}
	eventually 20 is_busy
	end_with INT $top
	prints 0 jq --slurp 'map(.nodes[1].per_second.written.blocks) | add' reports

	blockfs top "$B" -n 2 -i 500ms >tables
	is "$(awk '/^[^0-9]/ { print $1 }' tables | xargs)" "NODE a b (all) NODE a b (all)"
	run ! grep -q $'\e' tables
}

@test "top shows no figures while its node or the master hangs" {
	two_nodes
	blockfs top "$A" --json --interval 500ms >a.reports 3>&- &
	tops=($!)
	blockfs top "$B" --json --interval 500ms >b.reports 3>&- &
	tops+=($!)
	both_last_have() { tail --quiet --lines 1 a.reports b.reports | jq --slurp --exit-status "map(has(\"$1\")) == [true, true]" >/dev/null; }
	eventually 30 both_last_have nodes
	freeze a
	eventually 30 both_last_have error
	thaw a
	eventually 30 both_last_have nodes
	for top in "${tops[@]}"; do end_with TERM "$top"; done
}

@test "status gives the causes of recent errors, and each user only their own" {
	up a --memory 2MiB
	mkdir -m 700 "$A/private"
	mkdir -m 777 "$A/open"
	is_absent "$A/nothing"
	prints '[]' status_of a .errors
	fails_with "Invalid argument" set_level "$A/private" MEMORY_AND_DUSK
	fails_with "Invalid argument" set_level "$A/private" MEMORY_AND_DUSK
	fails_with "not supported" setfattr -n user.blockfs.levle -v DISK_ONLY "$A/private"
	set_level "$A/private" MEMORY_ONLY
	fails_with "No space" put_random 3M "$A/private/"$'big\e[2J'
	prints '[[2,"private","EINVAL"],[1,"private","ENOTSUP"]]' status_of a '.errors[:2] | map([.count, .name, .errno])'
	[[ $(blockfs status "$A") == *'level "MEMORY_AND_DUSK"'*'"big\x1b[2J"  ENOSPC'* ]]

	((BLOCKFS_TEST_PASSTHROUGH)) || return 0 # a user namespace has only one user
	cp "$(command -v blockfs)" "$A/open"
	cd "$A/open"
	as_nobody mkdir mine
	fails_with "Invalid argument" as_nobody setfattr -n user.blockfs.pin -v maybe mine
	is "$(as_nobody ./blockfs status . --json | jq -c '.errors | map(.name)')" '["mine"]'
	prints '[0,65534]' status_of a '[.errors[].uid] | unique'

	# With no master, status reads this attribute. Only those who may read the directory may read it.
	cd "$A"
	as_nobody getfattr -n system.blockfs.node open >/dev/null
	fails_with "Permission denied" as_nobody getfattr -n system.blockfs.node private
}

@test "three masters start, work and stop without a word" {
	{ up a && up b --master && up c --master; } 2>said
	set_level "$A" MEMORY_AND_DISK_2
	sample_tree "$A/tree"
	same_tree "$B/tree" "$C/tree"
	rm -r "$C/tree"
	down c && down b && down a
	is "$(cat said ./*.state/log | grep -v 'passthrough needs root')" ""
}

@test "bench measures a mount, and leaves it as it was" {
	up a --memory 16MiB
	up b
	put_random 1K "$A/rdd_0_0"
	small=(--large-size 2MiB --small-count 20)
	blockfs bench "$A" --peer "$B" --json --level 'memory_only ' "${small[@]}" >report
	prints '["MEMORY_ONLY",10,true]' jq -c '[.level, (.results | length), all(.results[]; .blocks_per_second > 0)]' report
	prints "[$((1 + 24)),$((1024 + 8 * MIB + 20 * 6000))]" figure_of a '[.written.blocks, .written.bytes]'
	prints 24 figure_of b .hits.remote.blocks
	[[ $(blockfs bench "$A" "${small[@]}") == *"4 x 2.0 MiB "*"write"*"20 x 5.9 KiB "*"remove"* ]]

	fails_with "to spare" blockfs bench "$A"
	fails_with "no space" blockfs bench "$A" --level MEMORY_ONLY --evict --large-size 40MiB
	fails_with "not in a blockfs mount" blockfs bench "$L"
	fails_with "on the same node" blockfs bench "$A" --peer "$A"
	fails_with "at most" blockfs bench "$A" --large-size 1PiB

	env --default-signal=INT blockfs bench "$A" --level DISK_ONLY --large-count 0 --small-size 1 --small-count 100000 3>&- &
	eventually 20 compgen -G "$A/blockfs-bench-*/rdd_0_9" >/dev/null
	end_with INT $!
	prints rdd_0_0 ls -A "$B"
	intact "$B/rdd_0_0"
}
