# Machines for bats tests: each has its own host name, address and mounts, with
# overlays on the directories that a package or a node writes. They need root, and
# the packages that scripts/package has written to $DIST. Run under scripts/isolate.

load ../integration/cluster

setup() {
	[[ ${BLOCKFS_TEST_PASSTHROUGH-} == 1 ]] || fail "run this as root, under scripts/isolate"
	[[ -L /sbin ]] || skip "/sbin is outside /usr, and so outside the overlays"
	REPO=$(realpath "$BATS_TEST_DIRNAME/../..")
	DIST=${DIST:-$REPO/dist}
	WORK=$BATS_TEST_TMPDIR
	mount -t tmpfs -o size=1g tmpfs "$WORK"
	cd "$WORK" || return
	ip link add switch up type bridge
}

teardown() {
	[[ -v WORK ]] || return 0
	local pid
	for pid in "${RUNNING[@]}"; do
		pkill -KILL --ns "$pid" --nslist uts
		ip link del "to$pid" 2>/dev/null || true # it goes with its machine, a moment later
	done
	ip link del switch
	cd / && umount --lazy "$WORK"
}

# machine ADDRESS starts one, with the packages for this architecture in /root.
machine() {
	local dir=$WORK/$1 pid arch
	mkdir -p "$dir/root"
	arch=$(dpkg --print-architecture)
	cp "$DIST"/blockfs_*_"$arch".{deb,tar.gz} "$dir/root"
	# shellcheck disable=SC2016 # for the machine's shell
	unshare --mount --net --uts bash -ec '
		cd "$1"
		hostname "$2"
		mount -t tmpfs tmpfs /mnt
		mount -t tmpfs tmpfs /run
		mount --bind root /root
		for top in usr etc var; do
			mkdir -p $top/{upper,work}
			mount -t overlay -o "lowerdir=/$top,upperdir=$top/upper,workdir=$top/work" overlay /$top
		done
		# Hide the files of any blockfs that is installed on the real machine, and spare dpkg some
		# slow work.
		rm -rf /etc/blockfs /var/lib/blockfs /var/lib/apt/lists/* /var/lib/man-db/auto-update
		: >/etc/fstab
		echo $$ >pid
		exec sleep infinity' machine "$dir" "machine${1##*.}" 3>&- &
	eventually 30 test -s "$dir/pid"
	pid=$(<"$dir/pid")
	RUNNING+=("$pid")
	ip link add "to$pid" up master switch type veth peer eth0 netns "$pid"
	on "$1" "ip link set lo up; ip link set eth0 up; ip address add $1/24 dev eth0"
}

# on ADDRESS SCRIPT runs in root's shell there, and stops at a command that fails.
on() {
	nsenter --target "$(<"$WORK/$1/pid")" --mount --net --uts --wdns=/root \
		env -i HOME=/root LC_ALL=C.UTF-8 PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin bash -eo pipefail -c "$2" </dev/null 3>&-
}
