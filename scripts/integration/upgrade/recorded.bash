# What upgrade.bats shares with record.bats, which records the clusters that it opens.
#
# A recorded cluster has these directories:
#   closed       all that was written and closed well before the kill
#   interrupted  what was open at the kill, or was changed just before it
#   memory       a memory-only block, which does not outlive its node

RECORDINGS=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../testdata/upgrade")

# unpack RECORDING puts a recorded cluster's state directories in $WORK, with a new secret.
unpack() {
	tar -x -f "$RECORDINGS/$1.tar.xz" -C "$WORK"
	(umask 077 && head -c 32 /dev/urandom | base64 >"$BLOCKFS_SECRET_FILE")
}

# start_node NAME [FLAG...] starts a, b or c at the address that the others remember.
start_node() {
	local -A ports=([a]=7740 [b]=7741 [c]=7742)
	mount_node "$1" --listen "127.0.0.1:${ports[$1]}" "${@:2}"
}

# start_together NAME... starts nodes side by side, since each waits for a majority of the masters.
start_together() {
	local name pid pids=()
	for name; do
		start_node "$name" 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do wait "$pid" || return; done
}

# crash_together NAME... kills nodes with one call, so that none sees another die.
crash_together() {
	local name pid pids=()
	for name; do pids+=("$(pid_of "$name")"); done
	kill -KILL "${pids[@]}"
	for pid in "${pids[@]}"; do eventually 15 has_exited "$pid" || return; done
}

# manifest NAME prints all that a node shows of a recorded cluster, one fact a line.
# What was interrupted is published at the next start, so its times are left out.
manifest() (
	cd "$WORK/$1" || return
	{
		find closed -printf '%p times %A@ %T@ %C@\n' &&
			find closed interrupted -printf '%p stat %y %m %U:%G inode=%i links=%n size=%s %l\n' &&
			find closed interrupted -type f -exec sha256sum {} + | sed -E 's/(\S+)  (.*)/\2 sha256 \1/' &&
			ranges_of_map_outputs && attributes_of closed interrupted
	} | sort
)

# The ranges of a map output are not listed, and exist only while its two files are paired.
ranges_of_map_outputs() {
	local index range
	for index in closed/*/shuffle/*.index; do
		for range in "${index%_0.index}"_{0,1}; do echo "$range range $(sha256sum <"$range")"; done
	done
}

# attributes_of DIR... prints the attributes that are listed, and those that are inherited.
attributes_of() {
	local paths name
	mapfile -t paths < <(find "$@" ! -type l)
	{
		getfattr --dump "${paths[@]}" | sed 's/^user/listed user/'
		for name in level pin ttl; do getfattr --name "user.blockfs.$name" "${paths[@]}" 2>/dev/null || true; done
	} | awk '/^# file: / { path = substr($0, 9); next } NF { print path, $0 }'
}

# matches_manifest RECORDING NAME...
matches_manifest() {
	local name
	for name in "${@:2}"; do diff "$RECORDINGS/$1.manifest" <(manifest "$name") || return; done
}
