package gossip

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/blockfs/blockfs/internal/wire"
)

const (
	streamName    = "gossip"
	maxPacketSize = 64 << 10
)

// transport runs memberlist on an Endpoint, which it does not own.
type transport struct {
	endpoint *wire.Endpoint
	packets  chan *memberlist.Packet
	streams  chan net.Conn

	ctx     context.Context // ends with Shutdown
	stop    context.CancelFunc
	reading sync.WaitGroup
}

func newTransport(endpoint *wire.Endpoint) *transport {
	t := &transport{endpoint: endpoint, packets: make(chan *memberlist.Packet), streams: make(chan net.Conn)}
	t.ctx, t.stop = context.WithCancel(context.Background())
	endpoint.HandleConn(streamName, t.forwardStream)
	t.reading.Go(t.forwardPackets)
	return t
}

func (t *transport) forwardStream(conn net.Conn) {
	select {
	case t.streams <- conn:
	case <-t.ctx.Done():
		conn.Close()
	}
}

func (t *transport) forwardPackets() {
	buffer := make([]byte, maxPacketSize)
	for t.ctx.Err() == nil {
		n, from, err := t.endpoint.Packets().ReadFromUDP(buffer)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil || n == 0 {
			continue
		}
		select {
		case t.packets <- &memberlist.Packet{Buf: bytes.Clone(buffer[:n]), From: from, Timestamp: time.Now()}:
		case <-t.ctx.Done():
		}
	}
}

func (t *transport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *transport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *transport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	addr, err := netip.ParseAddrPort(t.endpoint.Addr())
	return addr.Addr().AsSlice(), int(addr.Port()), err
}

func (t *transport) WriteTo(packet []byte, addr string) (time.Time, error) {
	to, err := netip.ParseAddrPort(addr)
	if err == nil {
		_, err = t.endpoint.Packets().WriteToUDPAddrPort(packet, to)
	}
	return time.Now(), err
}

func (t *transport) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	if err := t.ctx.Err(); err != nil {
		return nil, err
	}
	// A probe passes what is left of its time. That can be 0, which wire takes for no limit.
	return t.endpoint.Dial(addr, streamName, max(timeout, time.Nanosecond))
}

// Shutdown stops reading the socket, and leaves it open for another reader.
func (t *transport) Shutdown() error {
	t.stop()
	socket := t.endpoint.Packets()
	err := socket.SetReadDeadline(time.Now())
	t.reading.Wait()
	return errors.Join(err, socket.SetReadDeadline(time.Time{}))
}
