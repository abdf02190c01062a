// Package wire owns a node's port, and every connection to or from it. It
// offers calls (Method), conversations that carry block bytes (Open), and
// whole connections for libraries with a protocol of their own (Dial).
//
// A pooled connection carries one conversation at a time, as in HTTP/1.1: the
// caller writes and reads on its own goroutine, and the handler runs on the
// connection's. When many calls of pipelined methods are under way to one peer,
// the rest share one conversation, which is a pipeline.
//
// Invariants:
//   - Every connection starts with mutual TLS 1.3, keyed by the cluster secret.
//     Nothing is decoded before that, and only a hello before the protocol
//     version and the cluster are known to match.
//   - A connection leaves TLS only if it is on loopback or both ends allow
//     plaintext, and then only if nothing relays it.
//   - A member that is over a limit is told which, at once: nothing queues.
//   - Nothing that was sent is ever sent again.
//   - A transport failure is block.ErrUnreachable. A peer with another secret,
//     cluster or protocol is block.ErrRefused.
//
// Lock order: pool.mu or pipelineTable.mu, then Endpoint.mu, then a quota's or a
// pipeline's. None is held while a handler runs.
package wire

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire/socket"
)

// Config describes an Endpoint.
type Config struct {
	Listen    string // HOST:PORT, with port 0 for any
	Advertise string // the IP that peers dial; "" for the one in Listen
	Secret    Secret
	Cluster   block.ClusterID
	Plaintext bool // leave TLS after the handshake, if the peer agrees
	Log       *slog.Logger
}

// Endpoint is one node's end of all its connections.
type Endpoint struct {
	addr        atomic.Pointer[string]
	credentials credentials
	log         *slog.Logger
	pool        pool
	pipelines   *pipelineTable
	workers     *workers
	threads     socket.Threads
	calls       *quota
	connections *quota
	frameBytes  *quota

	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup

	mu       sync.RWMutex
	closed   bool
	listener *net.TCPListener
	packets  *net.UDPConn
	handlers map[string]handler
	links    map[direction]map[*link]struct{}
}

type direction int

const (
	inbound direction = iota
	outbound
)

// Listen binds one port number for both TCP and UDP, and starts accepting.
func Listen(config Config) (*Endpoint, error) {
	tlsConfig, err := newTLSConfig(config.Secret)
	if err != nil {
		return nil, err
	}
	listener, packets, err := bind(config.Listen)
	if err != nil {
		return nil, err
	}
	addr, err := advertised(config, addrPort(listener.Addr()))
	if err != nil {
		return nil, errors.Join(err, listener.Close(), packets.Close())
	}
	e := &Endpoint{
		credentials: newCredentials(tlsConfig, config.Cluster, config.Plaintext),
		log:         cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		listener:    listener,
		packets:     packets,
		pool:        pool{idle: map[string][]idleLink{}},
		connections: newQuota("connections", maxInbound),
		calls:       newQuota("pipelined calls", maxInbound),
		frameBytes:  newQuota("bytes of large messages under way", maxFrameBytes),
		handlers:    map[string]handler{},
		links:       map[direction]map[*link]struct{}{inbound: {}, outbound: {}},
	}
	e.ctx, e.cancel = context.WithCancel(context.Background())
	e.pipelines, e.workers = newPipelineTable(e.startPipeline), newWorkers(&e.running, e.ctx.Done())
	e.HandleStream(pipelineStream, e.servePipeline)
	e.addr.Store(new(addr.String()))
	e.running.Go(func() { e.accept(listener) })
	e.running.Go(e.sweep)
	return e, nil
}

// sweep closes idle connections, until the endpoint is closed.
func (e *Endpoint) sweep() {
	for ticks := time.Tick(sweepInterval); ; {
		select {
		case now := <-ticks:
			e.pool.expire(now)
			e.pipelines.expire(now)
		case <-e.ctx.Done():
			return
		}
	}
}

// blockingReads is enough for a leader: a busy node, two followers, and one to spare.
const blockingReads = 4

// ReserveThreads lets a few busy connections wait on threads of their own, which makes
// their calls cheaper. It raises GOMAXPROCS for them, so a process calls it only once.
func (e *Endpoint) ReserveThreads() { e.threads.Reserve(blockingReads) }

// Addr is the IP and port that peers dial.
func (e *Endpoint) Addr() string { return *e.addr.Load() }

// Cluster is the cluster whose members the endpoint talks to.
func (e *Endpoint) Cluster() block.ClusterID { return e.credentials.cluster }

// Packets is the UDP socket. Its user authenticates what arrives there.
func (e *Endpoint) Packets() *net.UDPConn {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.packets
}

// Close ends all connections, and waits for the handlers of remote callers.
func (e *Endpoint) Close() error {
	e.mu.Lock()
	again := e.closed
	e.closed = true
	links := slices.AppendSeq(slices.Collect(maps.Keys(e.links[inbound])), maps.Keys(e.links[outbound]))
	e.mu.Unlock()

	defer e.running.Wait()
	if again {
		return nil
	}
	err := errors.Join(e.listener.Close(), e.packets.Close())
	e.cancel()
	for _, l := range links {
		l.Close()
	}
	return err
}

// track records a link for Close to end. If the endpoint is already closed, it closes the
// link.
func (e *Endpoint) track(l *link, d direction) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		l.Close()
		return unreachable(l.peer, net.ErrClosed)
	}
	e.links[d][l] = struct{}{}
	l.onClose = func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.links[d], l)
		if l.frameBytes != nil {
			e.connections.release(l.host(), 1)
		}
	}
	return nil
}

// admit counts a member's inbound link against the limits, until it is closed.
func (e *Endpoint) admit(l *link) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, open := e.links[inbound][l]; !open {
		return net.ErrClosed
	}
	err := e.connections.take(l.host(), 1)
	if err == nil {
		l.frameBytes = e.frameBytes
	}
	return err
}
