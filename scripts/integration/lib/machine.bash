# Changes to the machine that the nodes run on. The teardown undoes them all.

BOOT_ID=/proc/sys/kernel/random/boot_id

# needs_root REASON skips a test in a user namespace, where root is not the host's.
needs_root() { ((BLOCKFS_TEST_PASSTHROUGH)) || skip "$1"; }

# mount_tmpfs DIR OPTIONS
mount_tmpfs() { mkdir -p "$1" && mount -t tmpfs -o "$2" tmpfs "$1"; }

# mount_new_image IMAGE DIR SIZE TYPE [MKFS_OPTION...] makes a filesystem in a file, and mounts it.
mount_new_image() {
	needs_root "a user namespace cannot use loop devices"
	truncate --size "$3" "$1"
	"mkfs.$4" -q "${@:5}" "$1"
	mkdir "$2"
	mount -o loop "$1" "$2"
}

# overlay_on DIR mounts an overlay on $WORK/merged, with its layers in a directory.
overlay_on() {
	mkdir -p "$1"/{lower,upper,work} "$WORK/merged"
	mount -t overlay -o "lowerdir=$1/lower,upperdir=$1/upper,workdir=$1/work,userxattr" overlay "$WORK/merged" ||
		skip "this directory cannot hold an overlay"
}

# state_in DIR puts the state directory of node a in a directory under $WORK.
state_in() { mkdir -m 700 "$WORK/$1/state" && ln -s "$1/state" "$WORK/a.state"; }

# freeze_filesystem DIR makes every write to a filesystem hang, until thaw_filesystem.
freeze_filesystem() {
	FROZEN_FILESYSTEM=$(realpath "$1")
	fsfreeze --freeze "$FROZEN_FILESYSTEM"
}

thaw_filesystem() {
	[[ -z ${FROZEN_FILESYSTEM-} ]] || fsfreeze --unfreeze "$FROZEN_FILESYSTEM"
	FROZEN_FILESYSTEM=
}

# change_boot_id has the nodes that start from now on believe that the machine has rebooted.
change_boot_id() {
	cat /proc/sys/kernel/random/uuid >"$L/boot_id"
	mount --bind "$L/boot_id" $BOOT_ID
}

# unmount_everything takes away the changed boot id, and every mount in $WORK, the newest first.
unmount_everything() {
	local target
	[[ ! -e $L/boot_id ]] || umount $BOOT_ID
	findmnt --list --noheadings --output TARGET | tac | while IFS= read -r target; do
		[[ $target/ != "$WORK"/* ]] || umount --lazy "$target" 2>/dev/null || true # it may have gone with another
	done
}
