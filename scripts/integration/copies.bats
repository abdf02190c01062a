#!/usr/bin/env bats
# A state directory that has been copied, as in the image of a virtual machine.

load cluster

# take_image NAME copies a node's state directory to that of a node called copy.
take_image() {
	down "$1"
	cp -a "$1.state" copy.state
	rm copy.state/log
}

is_copy_of() { echo "a copy of that of node \"$1\", which is running on host $1"; }
nodes() { status_of "$1" '[.nodes[].name] | join(" ")'; }

# gives_way NAME OTHER waits for a node to stop, and checks that it has logged that the other runs
# with its identity.
gives_way() {
	eventually 30 is_stopped "$1"
	grep -qF "$(is_copy_of "$2")" "$1.state/log"
	: >"$1.state/log" # the teardown allows no error
}

@test "a copy of a running node is refused, and the original is unharmed" {
	up a
	up b
	take_image b
	up b
	mkdir "$A/memory"
	set_level "$A/memory" MEMORY_ONLY
	put_random 1M "$B/memory/block"
	exec 9>"$B/lock"
	flock 9
	fails_with "$(is_copy_of b)" up copy 9>&-
	fails_with "an empty --state-dir" up copy 9>&-
	run -1 flock --nonblock "$A/lock" true 9>&-
	exec 9>&-
	put_random 1M "$B/later"
	intact "$A"/{memory/block,later}
	is "$(nodes a)" "a b"

	rm -r copy.state # the remedy
	up copy
	is "$(nodes a)" "a b copy"
}

@test "a node that was killed starts again, at any address" {
	up a
	up b --listen 127.0.0.1:7741
	for address in 127.0.0.1:7741 127.0.0.1:7742 127.0.0.2:7742; do
		put_random 1M "$B/before-$address"
		crash b
		up b --listen $address
		intact "$A/before-$address"
	done
}

@test "a node that was out of reach while its copy started gives way" {
	up a
	up b
	take_image b
	up b
	freeze b
	up copy
	exec 9>copy/lock
	flock 9
	thaw b
	gives_way b copy
	run -1 flock --nonblock "$A/lock" true 9>&-
	exec 9>&-
	put_random 1M copy/block
	intact "$A/block"

	fails_with "$(is_copy_of copy)" up b
	down copy
	up b
}

@test "a copy of a running founder is refused" {
	up a
	take_image a
	up a
	fails_with "$(is_copy_of a)" up copy --listen 127.0.0.1:7741
	fails_with "$(is_copy_of a)" mount_node copy --listen 127.0.0.1:7741
	fails_with "nothing needs recovering" blockfs recover copy --state-dir copy.state
	up b
	put_random 1M "$B/block"
	intact "$A/block"
}

@test "a founder that starts after its copy gives way, though it knows no member" {
	up a
	take_image a
	mount_node copy --listen 127.0.0.1:7741
	put_random 1M copy/block
	if up a 2>said; then gives_way a copy; else grep -qF "$(is_copy_of copy)" said; fi
	intact copy/block
}

@test "a copy of a voter is refused, and so is a founder's from before there were others" {
	up a
	take_image a
	mv copy.state early
	for name in a b c; do up $name --master; done
	take_image b
	up b
	fails_with "$(is_copy_of b)" up copy
	freeze b
	up copy
	thaw b
	gives_way b copy
	down copy
	up b
	crash a # so that the majority needs b
	put_random 1M "$C/block"
	intact "$B/block"

	rm -r copy.state
	mv early copy.state
	fails_with "an old copy" mount_node copy --join "$(figure_of b .address)"
	rm -r copy.state/catalog # the remedy
	mount_node copy --join "$(figure_of b .address)"
	intact copy/block
}
