package wire

import (
	"net"
	"net/netip"
	"slices"
	"time"
)

// IsLocal reports whether an IP address is one of this machine's. It returns true if the
// machine's addresses cannot be listed.
func IsLocal(ip netip.Addr) bool {
	addrs, err := net.InterfaceAddrs()
	return err != nil || ip.IsLoopback() || slices.ContainsFunc(addrs, func(addr net.Addr) bool {
		network, ok := addr.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// SourceFor returns the IP from which this machine would call addr. It sends nothing
// there: connecting a UDP socket only looks the route up.
func SourceFor(addr string, timeout time.Duration) (netip.Addr, error) {
	conn, err := net.DialTimeout("udp", addr, timeout)
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	return conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap(), nil
}
