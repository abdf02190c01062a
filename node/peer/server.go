package peer

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/store"
)

// errWrongNode answers a call that names another node than the one at its address.
var errWrongNode = block.ErrUnreachable.Errorf("another node has taken its address")

// Services is the parts of a node that exist only once it has registered with the master.
type Services struct {
	Master   Reporter
	Copies   *local.Copies
	Reader   Reader
	Scrubber Scrubber
	// Retire takes the node out of the cluster for good, and has it stop.
	Retire func() error
}

// Reporter tells the master which copies this node has.
type Reporter interface {
	Report()
	ReportWithoutOrders()
}

// Reader is the part of a read.Reader that serves peers.
type Reader interface {
	OpenRelay(id block.VersionID) (read.Relay, bool)
	Warm(ctx context.Context, view proto.View) error
}

// Scrubber checks all of a node's copies. See upkeep.Scrubber.
type Scrubber interface {
	Scrub(after block.VersionID, pace func(bytes int) error, checked func(id block.VersionID, path string, damaged bool)) error
}

// Server answers other nodes.
//
// It starts before its node registers, since the master names a node as a holder as
// soon as it has. Calls that need only the store are answered at once, and the others
// wait for SetServices.
type Server struct {
	cfg      Config
	store    *store.Store
	services *task.Promise[Services]
}

// Serve starts to answer calls at cfg.Endpoint, until that is closed.
func Serve(cfg Config, copies *store.Store) *Server {
	s, e := &Server{cfg: cfg, store: copies, services: task.NewPromise[Services]()}, cfg.Endpoint
	e.HandleStream(readStream, s.serveRead)
	e.HandleStream(batchStream, s.serveBatch)
	e.HandleStream(replicateStream, s.receiveReplica)
	e.HandleStream(scrubStream, s.serveScrub)
	copiesCall.Handle(e, s.listCopies)
	handle(e, proto.VerifyReplicaCall, s.verify)
	handle(e, proto.SyncReplicaCall, s.sync)
	handle(e, warmCall, s.warm)
	handle(e, uncacheCall, s.uncache)
	handle(e, retireCall, s.retire)
	return s
}

// handle registers the handler of a call whose only reply is its error.
func handle[Req any](e *wire.Endpoint, call wire.Method[Req, struct{}], handler func(Req) error) {
	call.Handle(e, func(req Req) (struct{}, error) { return struct{}{}, handler(req) })
}

// SetServices is called once, when the node has registered.
func (s *Server) SetServices(services Services) { s.services.Set(services) }

func (s *Server) awaitServices() (Services, error) {
	services, ok := s.services.Get(s.cfg.Tasks.Context())
	if !ok {
		return services, block.ErrUnreachable.Errorf("node %s is stopping", s.cfg.Self.Name)
	}
	return services, nil
}

// validateRange checks a size, and that a range lies within it.
func validateRange(offset, length, size int64) error {
	switch {
	case size < 0 || size > block.MaxSize:
		return block.ErrInvalid.Errorf("a block has 0 to %d bytes, not %d", block.MaxSize, size)
	case offset < 0 || length < 0 || length > size-offset:
		return block.ErrInvalid.Errorf("%d bytes at offset %d do not lie within %d", length, offset, size)
	}
	return nil
}
