package wire

import (
	"errors"
	"net"
	"net/netip"
)

// Move makes the endpoint answer at another IP of its machine, on the same port. The
// user of Packets must stop reading first, and ask for the socket again afterwards.
func (e *Endpoint) Move(ip netip.Addr) error {
	from := netip.MustParseAddrPort(e.Addr())
	to := netip.AddrPortFrom(ip, from.Port())
	if err := e.rebind(to); err != nil {
		return err
	}
	e.addr.Store(new(to.String()))
	for _, l := range e.linksFrom(from.Addr()) {
		l.Close() // a call on a link from the old address would wait for its whole timeout
	}
	return nil
}

func (e *Endpoint) rebind(to netip.AddrPort) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return net.ErrClosed
	} else if addrPort(e.listener.Addr()).Addr().IsUnspecified() {
		return nil
	}
	listener, packets, err := bind(to.String())
	if err != nil {
		return err
	}
	err = errors.Join(e.listener.Close(), e.packets.Close())
	e.listener, e.packets = listener, packets
	e.running.Go(func() { e.accept(listener) })
	return err
}

func (e *Endpoint) linksFrom(local netip.Addr) (found []*link) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	for _, links := range e.links {
		for l := range links {
			if addrPort(l.tcp.LocalAddr()).Addr() == local {
				found = append(found, l)
			}
		}
	}
	return found
}
