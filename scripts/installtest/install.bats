#!/usr/bin/env bats
# The packages, on machines that have no checkout.

load machines

M=10.0.0.1

# ssh_stand_in ADDRESS lets a machine run commands on the others, with no server.
ssh_stand_in() {
	local address
	{
		echo '#!/bin/sh'
		for address in "${MACHINES[@]}"; do
			echo "[ \$1 != $address ] || { shift; exec nsenter --target $(<"$WORK/$address/pid") --mount --net --uts \"\$@\"; }"
		done
		echo 'exit 255'
	} >"$WORK/$1/root/ssh"
	on "$1" 'install ssh /usr/local/bin/'
}

# follow FILE runs a block of the guide on the machines that its first line names, side by side.
follow() {
	local address addresses shells=() shell
	read -ra addresses < <(sed -n "1 { s/^# on //; s/ and / /; s/every machine/${MACHINES[*]}/; p }" "$1")
	for address in "${addresses[@]}"; do
		on "$address" "$(<"$1")" &>>"$address.screen" &
		shells+=($!)
	done
	for shell in "${shells[@]}"; do
		wait "$shell" || fail "$(cat "$1" ./*.screen)"
	done
}

# shows ADDRESS COUNT PATTERN counts the lines on a machine's screen.
shows() { [[ $(grep -cE "$3" "$1.screen") == "$2" ]] || fail "want $2 of '$3' in: $(<"$1.screen")"; }

@test "docs/getting-started.md" {
	MACHINES=(10.0.0.{1,2,3})
	for address in "${MACHINES[@]}"; do machine "$address"; done
	for address in "${MACHINES[@]}"; do ssh_stand_in "$address"; done
	awk '/^```/ { file = $0 == "```sh" ? sprintf("step-%03d", NR) : ""; next }
		file { print >file }' "$REPO/docs/getting-started.md"
	for step in step-*; do
		follow "$step"
	done

	shows 10.0.0.2 1 '^ok +join +10.0.0.1:7740 answers'
	shows 10.0.0.1 1 '^/mnt/blocks/numbers .* MEMORY_AND_DISK_2 .* replica; .* replica$'
	shows 10.0.0.3 1 '^1000000 /mnt/blocks/numbers$'
	shows 10.0.0.3 3 '^machine[123]-\w+ +master.* 10.0.0.[123]:7740 '
	shows 10.0.0.2 1 '^1000000$'
	for address in "${MACHINES[@]}"; do
		shows "$address" 1 '^still here$'
	done
}

@test "the .deb's unit, man page and completions, and its removal" {
	machine $M
	on $M 'dpkg -i blockfs_*.deb'
	(cd "$DIST" && sha256sum --check --quiet SHA256SUMS)
	[[ $(on $M 'blockfs --version') == "blockfs "*", protocol "* ]]
	fails_with "not a dynamic executable" on $M 'ldd /usr/bin/blockfs >&2'

	run -0 on $M 'cat /usr/share/doc/blockfs/NOTICES'
	[[ $output == *'== github.com/hashicorp/memberlist@v'*'Mozilla Public License'* ]]
	run -0 on $M 'zcat /usr/share/man/man1/blockfs.1.gz'
	[[ $output == *'blockfs shuffle write'*'\-\-state\-dir=DIR'*'EXIT STATUS'* ]]
	prints "complete -o default -C 'blockfs' blockfs" on $M '. /usr/share/bash-completion/completions/blockfs; complete -p blockfs'
	prints fuse.blockfs on $M 'mkdir /mnt/typed; mount -t fuse.blockfs -o allow_other,listen=127.0.0.1:0 none /mnt/typed; findmnt -no FSTYPE /mnt/typed; umount /mnt/typed'
	prints doctor on $M 'COMP_LINE="blockfs doc" blockfs'
	prints --state-dir on $M 'COMP_LINE="blockfs mount /mnt --st" blockfs'

	# The unit's commands, as systemd would run them for blockfs@mnt-blocks.
	cp "$BATS_TEST_DIRNAME/notify.py" "$M/root"
	unit=$(on $M 'sed "s|%f|/mnt/blocks|" /usr/lib/systemd/system/blockfs@.service')
	on $M "$(sed -n 's/^ExecStartPre=-//p' <<<"$unit")"
	prints $'READY=1\nfuse.blockfs\nexit 0' on $M "python3 notify.py 'findmnt -no FSTYPE /mnt/blocks' $(sed -n 's/^ExecStart=//p' <<<"$unit")"
	prints $'READY=1\nexit 0' on $M "python3 notify.py true blockfs serve --listen 127.0.0.1:0"

	on $M 'dpkg --purge blockfs; test ! -e /usr/bin/blockfs -a ! -L /usr/sbin/mount.blockfs -a -s /var/lib/blockfs/secret'
}

@test "the tarball, with mount -t blockfs and fstab" {
	machine $M
	on $M 'tar -C /usr/local --strip-components=1 --no-overwrite-dir -xf blockfs_*.tar.gz
		ln -s /usr/local/bin/blockfs /sbin/mount.blockfs
		mkdir /mnt/a /mnt/b
		BLOCKFS_FOREGROUND=true mount -t blockfs -o name=a,noexec none /mnt/a
		install /bin/true /mnt/a/program'
	fails_with "Permission denied" on $M /mnt/a/program

	run -1 on $M 'mount -t blockfs -o memroy=1G 127.0.0.1 /mnt/b'
	[[ $output == *'did you mean "memory"?'* ]]
	run -1 on $M 'mount -t blockfs -o memory=lots 127.0.0.1 /mnt/b'
	run -32 on $M 'mount -t blockfs none /mnt/b'
	[[ $output == *"address already in use"* ]]
	fails_with '"ro"' on $M 'mount -t blockfs -o ro 127.0.0.1 /mnt/b'
	on $M 'mount --fake -t blockfs 127.0.0.1 /mnt/b; ! mountpoint -q /mnt/b'

	on $M 'echo 127.0.0.1,10.0.0.1 /mnt/b blockfs defaults,_netdev,nofail,noatime,x-systemd.mount-timeout=5min,name=b,memory=64M 0 0 >/etc/fstab
		mount -a
		mount -a
		/mnt/b/program'
	prints $((64 << 20)) on $M "blockfs status --json /mnt/b | jq '.nodes[] | select(.name == \"b\").capacity.memory'"
	on $M 'umount /mnt/b /mnt/a'
}

@test "an ordinary user mounts what fstab allows" {
	machine $M
	on $M 'dpkg -i blockfs_*.deb
		mknod -m 666 /run/fuse c 10 229
		mount --bind /run/fuse /dev/fuse
		useradd --create-home --home-dir /mnt/home someone
		echo none /mnt/home/blocks blockfs user,noauto 0 0 >/etc/fstab
		cd /mnt/home
		runuser -u someone -- sh -ec "mkdir blocks; mount blocks; echo data >blocks/block; blockfs locate blocks/block; fusermount3 -u blocks"
		test -s .local/state/blockfs/secret'
}
