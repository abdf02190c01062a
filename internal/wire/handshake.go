package wire

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire/socket"
)

// ProtocolVersion must be the same on all nodes of a cluster.
const ProtocolVersion = 3

// hello is the first message each way, always inside TLS. The dialer sends
// its own and then waits, so neither TLS layer can read past the other's.
type hello struct {
	Version int
	Cluster block.ClusterID
	Route   route
	Plain   bool   // from the dialer an offer to leave TLS, from the server the decision
	Full    string `msgpack:",omitempty"` // set by a server that refuses the connection: the limit that it is at
}

// route is a connection's two addresses, as one end sees them.
type route struct {
	Dialer, Server netip.AddrPort
}

// addrPort normalises an address, so that both ends of a connection see the same value.
func addrPort(addr net.Addr) netip.AddrPort {
	tcp := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(tcp.Addr().Unmap().WithZone(""), tcp.Port())
}

// credentials are what one end brings to a handshake.
type credentials struct {
	tls       *tls.Config
	cluster   block.ClusterID
	plaintext func(route) bool // whether this end would leave TLS
}

func newCredentials(config *tls.Config, cluster block.ClusterID, plaintext bool) credentials {
	return credentials{tls: config, cluster: cluster, plaintext: func(r route) bool {
		return plaintext || r.Dialer.Addr().IsLoopback() && r.Server.Addr().IsLoopback()
	}}
}

func (cr credentials) hello(r route) hello {
	return hello{Version: ProtocolVersion, Cluster: cr.cluster, Route: r, Plain: cr.plaintext(r)}
}

// answer returns the server's hello. The two ends of a relayed connection see different
// routes, and stay on TLS: in plaintext, the relay could take the connection over after
// the handshake.
func (cr credentials) answer(offer hello, r route) hello {
	h := cr.hello(r)
	h.Plain = h.Plain && offer.Plain && offer.Route == r
	return h
}

// check returns an error if the sender of a hello has another protocol version or cluster.
func (h hello) check(cluster block.ClusterID) error {
	switch {
	case h.Version != ProtocolVersion:
		return fmt.Errorf("it speaks protocol version %d, not %d", h.Version, ProtocolVersion)
	case h.Cluster != cluster:
		return fmt.Errorf("it belongs to cluster %s, not %s", h.Cluster, cluster)
	default:
		return nil
	}
}

// handshakeAsDialer runs the dialer's half of the handshake, and returns the server's
// hello for the caller to check.
func (cr credentials) handshakeAsDialer(ctx context.Context, l *link) (answer hello, err error) {
	secure := tls.Client(&l.records, cr.tls)
	err = l.closeIfCanceled(ctx, func() error {
		if err := secure.Handshake(); err != nil {
			return explainTLS(l.peer, err)
		}
		l.switchTo(secure)
		c := &Conn{link: l}
		if err := Send(c, cr.hello(route{addrPort(l.LocalAddr()), addrPort(l.RemoteAddr())})); err != nil {
			return err
		}
		answer, err = Receive[hello](c)
		return err
	})
	if err == nil && answer.Plain {
		l.switchTo(l.tcp)
	}
	return answer, err
}

// handshakeAsServer runs the server's half of the handshake.
func (cr credentials) handshakeAsServer(ctx context.Context, l *link, admit func(*link) error) error {
	return l.closeIfCanceled(ctx, func() error {
		secure := tls.Server(&l.records, cr.tls)
		if err := secure.Handshake(); err != nil {
			return err
		}
		l.switchTo(secure)
		c := &Conn{link: l}
		offer, err := Receive[hello](c)
		if err != nil {
			return err
		}
		// Any peer that has the secret gets an answer, so that it can report what differs.
		answer := cr.answer(offer, route{addrPort(l.RemoteAddr()), addrPort(l.LocalAddr())})
		refusal := offer.check(cr.cluster)
		if refusal == nil {
			if refusal = admit(l); refusal != nil {
				answer.Full = refusal.Error()
			}
		}
		if err := sendNow(c, answer); err != nil {
			return err
		}
		if answer.Plain {
			l.switchTo(l.tcp)
		}
		return refusal
	})
}

// Probe makes a handshake with a node, and closes the connection. It returns the node's
// cluster, which must be the given one unless that is "", and the local IP that reaches
// the node.
func Probe(addr string, secret Secret, cluster block.ClusterID, timeout time.Duration) (found block.ClusterID, local netip.Addr, err error) {
	config, err := newTLSConfig(secret)
	if err != nil {
		return "", netip.Addr{}, err
	}
	ctx, cancel := withTimeout(context.Background(), timeout)
	defer cancel()
	l, err := dialLink(ctx, addr, new(socket.Threads))
	if err != nil {
		return "", netip.Addr{}, err
	}
	defer l.Close()
	answer, err := newCredentials(config, cluster, false).handshakeAsDialer(ctx, l)
	if err != nil {
		return "", netip.Addr{}, err
	}
	if cluster == "" {
		cluster = answer.Cluster
	}
	if err := answer.check(cluster); err != nil {
		return "", netip.Addr{}, refused(addr, err)
	}
	return cluster, addrPort(l.LocalAddr()).Addr(), nil
}
