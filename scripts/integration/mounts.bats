#!/usr/bin/env bats
# A node takes away only its own mount, and says what keeps it running.

load cluster

# types_on DIR prints the types of the mounts there, from the lowest.
types_on() { awk -v dir="$1" '$2 == dir { print $3 }' /proc/self/mounts | xargs; }

# cover DIR mounts another filesystem there, with a file in it.
cover() { mount_tmpfs "$1" size=1m && echo mine >"$1/file"; }

@test "SIGTERM follows a mount that was moved, and spares the one in its place" {
	up a
	mkdir moved
	mount --move "$A" moved
	cover "$A"
	terminate a
	holds "$A/file" mine
	prints "" types_on "$WORK/moved"
}

@test "SIGTERM spares a node that has taken the place of a busy mount" {
	up a
	exec 7<"$A"
	umount --lazy "$A"
	blockfs mount "$A" --state-dir "$WORK/other.state" --listen 127.0.0.1:0 7<&-
	echo mine >"$A/file"
	terminate a 7<&-
	exec 7<&-
	holds "$A/file" mine
}

@test "neither SIGTERM nor the next mount takes away a mount that covers the node's" {
	up a
	echo data >"$A/block"
	cover "$A"
	terminate a
	holds "$A/file" mine
	fails_with "is not empty" up a
	umount "$A"
	up a
	holds "$A/block" data
	prints fuse.blockfs types_on "$A"
}

@test "mount clears every dead mount of a stack" {
	up a
	mount --bind "$A" "$A"
	crash a
	up a
	prints fuse.blockfs types_on "$A"
}

@test "mount and doctor name the container that keeps an unmounted node running, and the remedy works" {
	up a
	echo data >"$A/block"
	node=$(pid_of a)
	unshare --mount --propagation private sleep 300 3>&- &
	container=$!
	eventually 15 prints sleep cat /proc/$container/comm
	umount "$A"
	holds "/proc/$container/root$A/block" data

	run -1 blockfs doctor "$A" --state-dir a.state
	[[ $output == *"failed   mount point"*"process $container "* ]]
	run -1 up a
	[[ $output == *"(process $node)"*"\"$A\" in the container or mount namespace of process $container (\"sleep\")"*"kill $node"* ]]
	eval "$(cut --delimiter '`' --fields 2 <<<"$output")"
	up a
	holds "$A/block" data
	end_with TERM $container
}

@test "fstab takes allow_other, and a list of disks" {
	ln -s "$(command -v blockfs)" mount.blockfs
	mkdir "$A"
	./mount.blockfs none "$A" -o "rw,allow_other,state-dir=$WORK/a.state,name=a,disk=$WORK/d1:1G,$WORK/d2:2G"
	prints $((3 << 30)) figure_of a .capacity.disk
	[[ -d d1/blocks && -d d2/blocks ]]
	node=$(pgrep --full "blockfs mount $A ")
	umount "$A"
	eventually 15 has_exited "$node"
}

@test "doctor says which writers a node cannot see" {
	result_of() { "${@:2}" blockfs doctor --json | jq --raw-output ".[] | select(.check == \"$1\") | \"\(.result): \(.detail); \(.fix)\""; }
	[[ $(result_of processes) == "warning: "*"not in the host's PID namespace"*"blockfs compute"*rename* ]]
	[[ $(result_of processes unshare --pid --fork) == "warning: /proc is that of another PID namespace"* ]]
	[[ $(result_of "killed puts") == "ok: the node can read how a writer ended"* ]]
	[[ $(result_of "killed puts" without_ptrace) == *": without CAP_SYS_PTRACE"* ]]
	hiding=(unshare --mount sh -ec 'mount -t proc -o hidepid=ptraceable proc /proc; exec "$@"' sh)
	[[ $(result_of processes "${hiding[@]}" setpriv --bounding-set -sys_ptrace --inh-caps -sys_ptrace) == "warning: "*hidepid* ]]
}
