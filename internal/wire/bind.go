package wire

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
)

// maxBindAttempts bounds the search for a port that is free for UDP too.
const maxBindAttempts = 32

// bind binds one port number for both TCP and UDP.
func bind(listen string) (*net.TCPListener, *net.UDPConn, error) {
	addr, err := net.ResolveTCPAddr("tcp", listen)
	if err != nil {
		return nil, nil, block.ErrInvalid.Errorf("cannot listen on %q: %v", listen, err)
	}
	for attempt := 1; ; attempt++ {
		listener, packets, err := bindOnce(addr)
		if addr.Port != 0 || attempt == maxBindAttempts || !errors.Is(err, syscall.EADDRINUSE) {
			return listener, packets, err
		}
	}
}

func bindOnce(addr *net.TCPAddr) (*net.TCPListener, *net.UDPConn, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive}
	config.SetMultipathTCP(false) // on by default, and our dialers never use it
	listener, err := config.Listen(context.Background(), "tcp", addr.String())
	if err != nil {
		return nil, nil, err
	}
	packets, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(listener.Addr().(*net.TCPAddr).AddrPort()))
	if err != nil {
		listener.Close()
		return nil, nil, err
	}
	return listener.(*net.TCPListener), packets, nil
}

// advertised returns the address that peers are told to dial.
func advertised(config Config, bound netip.AddrPort) (netip.AddrPort, error) {
	ip := bound.Addr()
	if config.Advertise != "" {
		var err error
		if ip, err = netip.ParseAddr(config.Advertise); err != nil {
			return netip.AddrPort{}, block.ErrInvalid.Errorf("cannot advertise %q: it is not an IP address", config.Advertise)
		}
	}
	if ip.IsUnspecified() {
		return netip.AddrPort{}, block.ErrInvalid.Errorf("peers cannot dial %q: name one IP address of this machine", config.Listen)
	}
	return netip.AddrPortFrom(ip.Unmap(), bound.Port()), nil
}
