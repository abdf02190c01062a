#!/usr/bin/env bats
# A mount as a layer of an overlay.

load cluster

@test "a mount is the lower layer of an overlay" {
	[[ $(stat -f -c %T "$WORK") != overlayfs ]] || skip "a node with its state on overlayfs cannot be a layer"
	two_nodes
	mkdir -p "$A/image/dir" "$L/upper" "$L/work" merged
	put_random 5M "$A/image/large"
	echo one >"$A/image/dir/file"
	echo gone >"$A/image/removed"
	setfattr -n user.colour -v red "$A/image/dir/file"
	mount -t overlay -o "lowerdir=$B/image,upperdir=$L/upper,workdir=$L/work,userxattr" overlay merged

	cmp "$A/image/large" merged/large
	echo two >>merged/dir/file
	rm merged/removed
	prints $'one\ntwo' cat merged/dir/file
	prints red getfattr --only-values -n user.colour merged/dir/file
	prints $'dir\nlarge' ls merged
	umount merged
	prints $'one\ngone' cat "$A/image/dir/file" "$A/image/removed"
}
