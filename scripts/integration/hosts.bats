#!/usr/bin/env bats
# What a node takes from the machine and the user that it runs as, and what doctor says of them.

load cluster

# doctor_says CHECK [ARGUMENT...] prints the result, the detail and the fix.
doctor_says() { blockfs doctor --json "${@:2}" 2>/dev/null | jq --raw-output ".[] | select(.check == \"$1\") | \"\(.result): \(.detail); \(.fix)\""; }

# like PATTERN COMMAND... checks what a command prints against a glob pattern, whatever its status.
like() {
	local said
	said=$("${@:2}") || true
	# shellcheck disable=SC2053 # it is a pattern
	[[ $said == $1 ]] || fail "said '$said', want '$1'"
}

@test "a node reads a configuration file" {
	up a
	export BLOCKFS_CONFIG=$L/blockfs/config.toml
	mkdir "$L/blockfs"
	printf '%s\n' 'join = "127.0.0.1"' 'memory = "64M"' 'disk = ["data:1G"]' >"$L/blockfs/config.toml"
	mount_node b
	is "$(figure_of b '[.master, .capacity.memory, .capacity.disk]')" "[false,$((64 << 20)),$((1 << 30))]"
	[[ -d $L/blockfs/data/blocks ]]

	echo 'rak = "one"' >>"$L/blockfs/config.toml"
	run -80 mount_node c
	is "$output" "blockfs: error: $L/blockfs/config.toml: unknown key \"rak\", did you mean \"rack\"?"
	blockfs status "$A" # a command that starts no node does not read the file
}

# in_cgroup_of BYTES COMMAND... runs a command in a mount namespace where the files of its cgroup, of
# version 1 or 2, seem to limit its memory.
in_cgroup_of() {
	# shellcheck disable=SC2016 # for the inner shell
	unshare --mount bash -ec '
		points=$(findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET)
		paths=$(cut -d : -f 3 /proc/self/cgroup | sort --unique)
		for point in $points; do
			mount -t tmpfs tmpfs "$point"
			for path in $paths; do
				mkdir -p "$point$path"
				echo "$1" >"$point$path/memory.max"
				echo "$1" >"$point$path/memory.limit_in_bytes"
			done
		done
		"${@:2}"' in_cgroup_of "$@"
}

@test "the default memory follows the cgroup" {
	findmnt --types cgroup,cgroup2 >/dev/null || skip "there are no cgroups"
	like "*a budget of 128 MiB, out of 512 MiB*" in_cgroup_of $((512 << 20)) blockfs doctor
	like "*warning  memory*set --memory to at most 256 MiB*" in_cgroup_of $((512 << 20)) blockfs doctor --memory 1G
	mkdir "$A"
	# shellcheck disable=SC2016 # for the inner shell
	prints $((128 << 20)) in_cgroup_of $((512 << 20)) sh -ec 'blockfs mount a
		blockfs status --json a | jq ".nodes[0].capacity.memory"
		umount a'
}

@test "state on overlayfs" {
	overlay_on layers
	state_in merged
	((!BLOCKFS_TEST_PASSTHROUGH)) || like "ok: *" doctor_says passthrough --state-dir a.state
	two_nodes
	set_level "$A" MEMORY_AND_DISK_2
	put_random 5M "$A/block" "$B/rdd_1_1"
	append_to "$A/block" more && append_to "$L/block" more
	sync "$A/block"
	down b
	crash a
	up a
	intact "$A/block" "$A/rdd_1_1"
	up b
	eventually 30 blockfs fsck --repair "$A"
	down b
	down a
}

as_user() { as_uid 2001 env -u XDG_STATE_HOME -u XDG_CONFIG_HOME -u BLOCKFS_CONFIG -u BLOCKFS_SECRET_FILE HOME="$L" PATH="$L:$PATH" "$@"; }

@test "an ordinary user mounts through fusermount3" {
	needs_root "a user namespace maps only one user, and has no devices"
	chmod o+x "$BATS_RUN_TMPDIR"
	install "$(command -v blockfs)" "$L"
	chown 2001 "$L"
	# In this namespace only, make a /dev/fuse whose mode can be changed, and an account.
	mknod -m 600 /dev/shm/fuse c 10 229
	mount --bind /dev/shm/fuse /dev/fuse
	echo "user:x:2001:2001::$L:/bin/sh" >passwd
	mount --bind passwd /etc/passwd
	cd "$L"
	like "failed   FUSE*chmod 666 /dev/fuse*" as_user blockfs doctor
	chmod 666 /dev/shm/fuse
	run -0 as_user TMPDIR="$L" blockfs doctor
	[[ $output == "ok       FUSE"*"warning  passthrough"*"/dev/shm has 256 MiB"*"warning  huge pages"*"warning  locked memory"* ]]

	as_user sh -ec 'mkdir -p a b .config/blockfs
		echo "memory = \"32M\"" >.config/blockfs/config.toml
		blockfs mount a
		blockfs mount b --join 127.0.0.1
		blockfs status b | grep -q "/ 32 MiB"
		head -c 5M /dev/urandom | tee original >a/block
		setfattr -n user.blockfs.level -v MEMORY_ONLY_2 a
		cp original a/rdd_1_1
		cmp original b/block
		cmp original b/rdd_1_1
		blockfs fsck b'
	[[ -s .local/state/blockfs/secret ]]
	fails_with "Permission denied" ls a # even for root

	pkill -KILL --full "blockfs mount b "
	eventually 15 fails_with "not connected" as_user ls b
	as_user sh -ec 'blockfs mount b; cmp original b/block; fusermount3 -u b'
	pkill --full "blockfs mount a$"
	eventually 15 fails_with "" pgrep --uid 2001
	prints /dev/shm/fuse find a b /dev/shm -mindepth 1
	umount /dev/fuse /etc/passwd
}

@test "doctor passes a machine that can run a node, and leaves nothing" {
	mkdir "$A"
	TMPDIR=$L blockfs doctor "$A"
	is "$(find . -mindepth 1 | sort | xargs)" "./a ./local"
	if ((BLOCKFS_TEST_PASSTHROUGH)); then result=ok; else result=warning; fi
	like "$result: *" doctor_says passthrough
	(ulimit -n 1000 && like "warning: the limit is 1000; raise ulimit*" doctor_says "open files")
	up a
	like "ok: the node is running, on 127.0.0.1:7740*" doctor_says port "$A" --state-dir a.state
	like "ok: 127.0.0.1:7740 answers*" doctor_says join --join 127.0.0.1
	crash a
	like "warning: *has died; mount it again" doctor_says "mount point" "$A"
}

@test "doctor names what would stop a node, and the fix" {
	up a
	run -1 blockfs doctor
	like "failed: *address already in use*--join*" doctor_says port
	like "failed: *address already in use*give --http*" doctor_says http --http 7740
	like "failed: *cannot assign requested address*" doctor_says port --listen 10.9.9.9
	like "failed: *cannot reach 127.0.0.1:7741*open its port*" doctor_says join --join 127.0.0.1:7741
	like "warning: *ok: *" doctor_says join --join 127.0.0.1:7741,127.0.0.1
	like "failed: *no such file*copy it there*" doctor_says secret --join 127.0.0.1 --secret-file missing
	echo another-secret-altogether >other
	like "failed: *chmod 600*" doctor_says secret --secret-file other
	chmod 600 other
	like "failed: *different cluster secret*" doctor_says join --join 127.0.0.1 --secret-file other
	like "*failed: cannot write to $WORK/other/disk*" doctor_says disk --disk other/disk
	like "*failed: *holds blocks of another node*" doctor_says disk --disk a.state
	blockfs doctor --state-dir a.state --disk a.state
	touch "$L/mine"
	chmod 755 "$L"
	like "failed: *is not empty*" doctor_says "mount point" "$L"
	like "failed: *holds other files*" doctor_says state --state-dir "$L"
}
