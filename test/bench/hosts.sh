# shellcheck shell=bash
# The hosts of scripts/bench, each a network namespace: three for metadata servers, and two workers.
# Their addresses exist only inside a stage.

readonly hosts=(m1 m2 m3 a b)
readonly round_trip=500us

# address_of HOST ends with the host's position in the list, as the delay line requires.
address_of() {
	local n
	for n in "${!hosts[@]}"; do
		[[ ${hosts[n]} != "$1" ]] || echo "192.0.2.$((n + 1))"
	done
}

# make_hosts NETWORK makes the hosts in $WORK, and joins them by join_nodelay or join_delay. Each gets
# a device called lan.
make_hosts() {
	local host
	for host in "${hosts[@]}"; do
		add_netns "$host"
	done
	"join_$1"
	for host in "${hosts[@]}"; do
		in_netns "$host" ip address add "$(address_of "$host")/24" dev lan
		in_netns "$host" ip link set lan up
	done
}

join_nodelay() {
	local host
	ip link add name switch up type bridge
	for host in "${hosts[@]}"; do
		ip link add name "to-$host" master switch up type veth peer name lan netns "$WORK/netns/$host"
	done
}

# Huge packets stand in for the segmentation offload of a real card, which the bridge has too.
join_delay() {
	local host
	spawn m1 "${programs:?}/delayline" --round-trip $round_trip --device lan "${hosts[@]/#/$WORK/netns/}"
	for host in "${hosts[@]}"; do
		await in_netns "$host" ip link set lan mtu 65000
	done
}
