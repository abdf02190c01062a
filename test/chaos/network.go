package main

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Each node has a network namespace and a subnet of its own. This program's namespace routes between
// them, so it can drop packets on the way without either end being told.

const (
	port     = "7740"
	netnsDir = "/run/netns" // where ip netns keeps its namespaces
)

func (n *node) address() string { return fmt.Sprintf("10.77.%d.2", n.index) }
func (n *node) gateway() string { return fmt.Sprintf("10.77.%d.1", n.index) }

func (tb *testbed) buildNetwork() error {
	// A /run of our own keeps netnsDir apart from the machine's.
	if err := unix.Mount("tmpfs", "/run", "tmpfs", 0, "size=1m"); err != nil {
		return os.NewSyscallError("mount /run", err)
	}
	if err := os.WriteFile("/proc/sys/net/ipv4/ip_forward", []byte("1"), 0); err != nil {
		return err
	}
	const wire = `
		ip netns add "$1"
		ip link add "to-$1" up type veth peer name eth0 netns "$1"
		ip address add "$3/24" dev "to-$1"
		printf '%s\n' "link set lo up" "link set eth0 up" "address add $2/24 dev eth0" "route add default via $3" |
			nsenter --net="/run/netns/$1" ip -batch -`
	for _, n := range tb.nodes {
		if err := tb.launcher.Run("sh", "-ec", wire, "sh", n.Name, n.address(), n.gateway()); err != nil {
			return err
		}
	}
	return tb.launcher.Run("nft", "add table ip faults; add chain ip faults cuts { type filter hook forward priority 0; }")
}

// flow returns the nftables expression that matches the packets from some nodes to others.
func flow(from, to []*node) string {
	return fmt.Sprintf("ip saddr { %s } ip daddr { %s }", addresses(from), addresses(to))
}

func addresses(nodes []*node) string {
	var all []string
	for _, n := range nodes {
		all = append(all, n.address())
	}
	return strings.Join(all, ", ")
}

// drop drops the packets of some flows until the fault is healed.
func (tb *testbed) drop(flows ...string) (healer, error) {
	var rules strings.Builder
	for _, f := range flows {
		fmt.Fprintf(&rules, "add rule ip faults cuts %s drop;", f)
	}
	return tb.reconnect, tb.launcher.Run("nft", rules.String())
}

func (tb *testbed) reconnect() error { return tb.launcher.Run("nft", "flush chain ip faults cuts") }
