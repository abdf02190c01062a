package socket

import (
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// maxLocalRoundTrip is the longest round trip of a path that counts as within one site.
const maxLocalRoundTrip = 2 * time.Millisecond

// AvoidPacing changes a new connection within one site from BBR to Reno, which every kernel allows.
// BBR sets a timer for each burst, which costs a fifth of a bulk transfer's speed, and over so short a
// path Linux's usual CUBIC behaves as Reno does. Any other connection stays as the system has made it.
//
// Linux goes on pacing a connection that began with BBR, but at Reno's rate, which seldom needs a timer.
func AvoidPacing(tcp *net.TCPConn) {
	raw, _ := tcp.SyscallConn() // fails only for a nil connection
	_ = raw.Control(func(fd uintptr) {
		algorithm, _ := unix.GetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION)
		info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
		if err == nil && pacesNeedlessly(algorithm, time.Duration(info.Min_rtt)*time.Microsecond) {
			_ = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
		}
	})
}

func pacesNeedlessly(algorithm string, roundTrip time.Duration) bool {
	return algorithm == "bbr" && roundTrip <= maxLocalRoundTrip
}
