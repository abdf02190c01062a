#!/usr/bin/env bats
# Owners, modes, times, symlinks and extended attributes.

load cluster

# Users need no account. Each has a group of the same number, and all are in STAFF.
ALICE=2001 BOB=2002 STAFF=3000

# shared_nodes starts two nodes whose root every user can reach and write.
shared_nodes() {
	needs_root "a user namespace maps only one user"
	chmod o+x "$BATS_RUN_TMPDIR"
	umask 022
	two_nodes
	chmod 777 "$A"
}

# as USER COMMAND... runs a command as one of those users.
as() { setpriv --reuid "$1" --regid "$1" --groups $STAFF "${@:2}"; }

has_mode() { prints "$2" stat -c %a "$1"; }
has_owner() { prints "$2" stat -c %u:%g "$1"; }

@test "what a user makes is theirs on every node" {
	shared_nodes
	as $ALICE tee "$A/file" "$A/rdd_1_1" <<<text
	as $ALICE mkdir "$A/dir"
	as $ALICE ln -s file "$A/link"
	for name in file rdd_1_1 dir link; do has_owner "$B/$name" $ALICE:$ALICE; done
	prints text as $BOB cat "$B/link"
}

@test "a change of mode or owner is enforced at once on another node" {
	shared_nodes
	mkdir "$A/dir"
	write_to "$A/dir/file" text
	prints text as $ALICE cat "$B/dir/file"
	fails_with denied as $ALICE tee "$B/dir/file" </dev/null
	fails_with denied as $ALICE rm -f "$B/dir/file"
	chmod 660 "$A/dir/file"
	fails_with denied as $ALICE cat "$B/dir/file"
	chgrp $STAFF "$A/dir/file"
	as $ALICE tee -a "$B/dir/file" <<<more
	holds "$A/dir/file" text more
	has_owner "$A/dir/file" 0:$STAFF
	chmod 700 "$A/dir"
	fails_with denied as $ALICE cat "$B/dir/file"
}

@test "only those with the right change a file's attributes" {
	shared_nodes
	as $ALICE touch "$A/file"
	fails_with "not permitted" as $BOB chmod 777 "$B/file"
	fails_with "not permitted" as $ALICE chown $BOB "$B/file"
	fails_with denied as $BOB touch "$B/file"
	fails_with denied as $BOB setfattr -n user.blockfs.level -v MEMORY_ONLY "$B/file"
	as $ALICE setfattr -n user.blockfs.level -v DISK_ONLY "$B/file"
	as $ALICE chgrp $STAFF "$B/file"
	has_owner "$A/file" $ALICE:$STAFF
}

@test "a user can copy in a read-only file, whose mode forbids the writes that fill it" {
	shared_nodes
	write_to "$A/source" text
	chmod 444 "$A/source"
	for name in file rdd_1_1; do
		as $ALICE cp "$B/source" "$B/$name"
		has_mode "$A/$name" 444
		holds "$A/$name" text
	done
}

@test "in a sticky directory, users remove and replace only their own files" {
	shared_nodes
	mkdir -m 1777 "$A/tmp"
	as $ALICE touch "$A/tmp/alice"
	as $BOB touch "$B/tmp/bob"
	fails_with "not permitted" as $BOB rm -f "$B/tmp/alice"
	fails_with "not permitted" as $BOB mv -f "$B/tmp/bob" "$B/tmp/alice"
	as $ALICE rm "$B/tmp/alice"
}

@test "a setgid directory hands on its group, and its bit to directories" {
	shared_nodes
	install -d -m 2775 -g $STAFF "$A/team"
	as $ALICE touch "$B/team/file"
	as $ALICE mkdir "$B/team/dir"
	has_owner "$A/team/file" $ALICE:$STAFF
	has_owner "$A/team/dir" $ALICE:$STAFF
	has_mode "$A/team/file" 644
	has_mode "$A/team/dir" 2755
}

@test "setuid and setgid are cleared by a user's write, rewrite or truncation" {
	shared_nodes
	for change in "tee -a" tee "truncate -s 1" "fallocate -l 9999"; do
		write_to "$A/program" text
		chmod 6777 "$A/program"
		read -ra command <<<"$change"
		as $ALICE "${command[@]}" "$B/program" <<<more
		has_mode "$A/program" 777
		has_mode "$B/program" 777
	done
}

@test "setuid is cleared by a write through a descriptor that was open before it was set" {
	shared_nodes
	exec 5>"$A/program"
	chmod 4777 "$A/program"
	as $ALICE echo text >&5
	exec 5>&-
	has_mode "$B/program" 777
}

@test "setuid and setgid are cleared by chown" {
	two_nodes
	install -m 6755 /dev/null "$A/program"
	has_mode "$B/program" 6755
	chown 0:0 "$B/program"
	has_mode "$A/program" 755
}

@test "mounts are nosuid and nodev" {
	up a
	findmnt --mountpoint "$A" --options nosuid,nodev
}

@test "a setuid program gains nothing" {
	shared_nodes
	install -m 4755 "$(command -v id)" "$A/id"
	prints $ALICE as $ALICE "$B/id" -u
}

@test "modes follow the umask and chmod, and outlast a rewrite" {
	two_nodes
	umask 027
	touch "$A/file"
	mkdir "$A/dir"
	has_mode "$B/file" 640
	has_mode "$B/dir" 750
	fails_with denied "$B/file"
	chmod 751 "$A/file"
	write_to "$B/file" '#!/bin/true'
	has_mode "$A/file" 751
	"$B/file"
}

@test "symlinks keep any target, and are resolved on the reader's node" {
	two_nodes
	write_to "$A/file" text
	for target in "$(printf 'long/%.0s' {1..800})" $'odd \n\xff' /nowhere file; do
		ln -sfn "$target" "$A/link"
		prints "$target" readlink "$B/link"
	done
	append_to "$B/link" more
	holds "$A/file" text more
	ln -s loop "$A/loop"
	fails_with "Too many levels" cat "$B/loop"
}

@test "times can be set to the nanosecond, before 1970 and after 2038" {
	two_nodes
	write_to "$A/file" text
	mkdir "$A/dir"
	ln -s file "$A/link"
	for name in file dir link; do
		for time in 1234567890.123456789 0.000000000 -86400.000000000 4102444800.000000001; do
			touch --no-dereference --date "@$time" "$A/$name"
			prints "$time $time" stat -c '%.9X %.9Y' "$B/$name"
		done
	done
}

@test "mtime moves with content and entries, and with nothing else" {
	two_nodes
	mkdir "$A/dir"
	write_to "$A/dir/file" text
	touch --date @1000 "$A/dir/file"
	chmod 600 "$A/dir/file"
	setfattr -n user.key -v value "$A/dir/file"
	: >>"$B/dir/file"
	mv "$B/dir/file" "$B/dir/moved"
	prints 1000 stat -c %Y "$A/dir/moved"
	append_to "$B/dir/moved" more
	(($(stat -c %Y "$A/dir/moved") > 1000))
	for change in touch rm; do
		touch --date @1000 "$A/dir"
		$change "$B/dir/entry"
		(($(stat -c %Y "$A/dir") > 1000))
	done
}

@test "a file that changes later is never older" {
	up a
	py '
		from pathlib import Path
		touched, written = Path(path), Path(other)
		for _ in range(100):
		    touched.touch()
		    written.write_text("text")
		    assert touched.stat().st_mtime_ns <= written.stat().st_mtime_ns
		    touched.touch()
		    assert touched.stat().st_mtime_ns >= written.stat().st_mtime_ns' "$A/touched" "$A/written"
}

@test "user attributes hold any bytes, and stay with a file through versions" {
	two_nodes
	touch "$A/file"
	py '
		for value in b"", b"\0\xff\n", os.urandom(3000):
		    os.setxattr(path, "user.key", value)
		    open(path, "w").close()
		    assert os.getxattr(other, "user.key") == value
		assert os.listxattr(other) == ["user.key"]' "$A/file" "$B/file"
	fails_with "File exists" py 'os.setxattr(path, "user.key", b"", os.XATTR_CREATE)' "$B/file"
	setfattr -x user.key "$B/file"
	fails_with "No such attribute" getfattr -n user.key "$A/file"
	fails_with "No data" py 'os.setxattr(path, "user.key", b"", os.XATTR_REPLACE)' "$A/file"
}

@test "a former owner cannot change a file through a descriptor kept open" {
	shared_nodes
	as $ALICE touch "$A/file"
	start "
		fd = os.open(path, os.O_RDONLY)
		pause()
		os.seteuid($ALICE)
		for change in lambda: os.fchown(fd, $ALICE, -1), lambda: os.fchmod(fd, 0o666):
			try:
				change()
				sys.exit('it was allowed')
			except PermissionError:
				pass" "$A/file"
	chown 0:0 "$B/file"
	chmod 4700 "$B/file"
	finish $!
	has_mode "$B/file" 4700
}

@test "only its owner can give a file a time to live" {
	shared_nodes
	write_to "$A/file" text
	chmod 666 "$A/file"
	fails_with "not permitted" as $BOB setfattr -n user.blockfs.ttl -v 1s "$B/file"
}
