package master

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// reopenDelay is the pause before a broken journal is opened again.
	reopenDelay = time.Second
	// closeTimeout is how long Close waits for the journal's disk.
	closeTimeout = time.Minute
)

// Config says where a master keeps its journal, and for which node.
type Config struct {
	Dir      string
	Node     block.NodeID
	Endpoint *wire.Endpoint
	Timeout  time.Duration // for each wait on the journal; 0 for its default
	Log      *slog.Logger
}

// Server is one of the masters. It keeps a journal in step with the others', and has a
// Leader whenever that journal leads: see failover.go.
type Server struct {
	cfg     Config
	gossip  *gossipView
	journal atomic.Pointer[journal.Journal] // nil while it is broken
	leading atomic.Pointer[Leader]          // nil unless it leads
	failure atomic.Pointer[error]           // why the journal is broken
	willing atomic.Bool                     // see Volunteer
	stop    context.CancelFunc
	stopped chan error
}

// Found makes the journal of a new cluster's first master.
func Found(cfg Config) error { return journal.Create(cfg.Dir, cfg.Node, catalog.New()) }

// Start opens a master's journal. With none, it waits for the leader to send one.
func Start(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, gossip: newGossipView(), stopped: make(chan error, 1)}
	if err := s.open(0); err != nil {
		return nil, err
	}
	s.route()
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	go func() { s.stopped <- s.run(ctx) }()
	return s, nil
}

// Close stops the master. Close its endpoint first.
func (s *Server) Close() error {
	s.stop()
	select {
	case err := <-s.stopped:
		return err
	case <-time.After(closeTimeout):
		return fmt.Errorf("close the catalog: the disk of %s has not answered for %s", s.cfg.Dir, closeTimeout)
	}
}

// Problem returns why the master is not keeping the catalog, or nil. If that is
// journal.ErrReplay, the master has stopped for good.
func (s *Server) Problem() error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	if j := s.journal.Load(); j != nil && j.DiskHangs() {
		return fmt.Errorf("the disk of %s does not answer", s.cfg.Dir)
	}
	return nil
}

// IsAlone reports whether the master needs no other's vote to lead.
func (s *Server) IsAlone() bool { return s.describe().Voters == 1 && s.Votes() }

// Hear takes gossip's news of another node.
func (s *Server) Hear(node block.Node, alive bool) {
	s.gossip.note(node, alive)
	if l := s.leading.Load(); l != nil && !alive {
		l.liveness.suspect(node)
	}
}

// Generation returns the generation of the master's catalog: see catalog.Position.
func (s *Server) Generation() int64 { return s.describe().Generation }

// Volunteer lets the leader make this master a voter, if it is not one. From then
// on a majority may depend on it.
func (s *Server) Volunteer() { s.willing.Store(true) }

// Votes reports whether the master counts towards a majority yet.
func (s *Server) Votes() bool {
	j := s.journal.Load()
	return j != nil && !s.superseded(j) && slices.Contains(j.Members(), journal.Member{ID: j.ID(), Voter: true})
}

func (s *Server) open(lengthBefore uint64) error {
	j, err := journal.Open(journal.Config{
		Dir: s.cfg.Dir, Node: s.cfg.Node, Endpoint: s.cfg.Endpoint, Locate: s.gossip.address,
		Timeout: s.cfg.Timeout, Log: s.cfg.Log, LengthBefore: lengthBefore,
	})
	s.journal.Store(j)
	return err
}

// run keeps the journal open until the server stops. It reopens one that breaks,
// since its disk may get better, and the other masters carry on meanwhile.
func (s *Server) run(ctx context.Context) error {
	for {
		j := s.journal.Load()
		forget := context.AfterFunc(ctx, j.Interrupt)
		s.follow(ctx, j)
		forget()
		s.journal.Store(nil)
		superseded, failure := s.superseded(j), j.Err()
		length, err := j.Length(), j.Close()
		switch {
		case ctx.Err() != nil:
			return err
		case superseded:
			s.cfg.Log.Warn("the catalog has been recovered on another master, so this one's is set aside")
			length, failure = 0, journal.SetAside(s.cfg.Dir)
		}
		if !s.reopen(ctx, failure, length) {
			return nil
		}
	}
}

// reopen tries until the journal opens, and reports whether it has. It logs each new
// cause of failure, and gives up on a journal that cannot be replayed.
func (s *Server) reopen(ctx context.Context, failure error, lengthBefore uint64) bool {
	for logged := ""; ; {
		if errors.Is(failure, journal.ErrReplay) {
			failure = fmt.Errorf("%w (if a later blockfs wrote it, run that one; if there are other masters, delete %s and mount again; or else see blockfs recover --help)", failure, s.cfg.Dir)
			s.cfg.Log.Error("this master has stopped", "error", failure)
			s.failure.Store(&failure)
			return false
		}
		if failure != nil && failure.Error() != logged {
			s.cfg.Log.Error("cannot keep the catalog; trying again", "error", failure)
			s.failure.Store(new(failure))
			logged = failure.Error()
		}
		if !task.Sleep(ctx, reopenDelay) {
			return false
		}
		if failure = s.open(lengthBefore); failure == nil {
			s.failure.Store(nil)
			return true
		}
	}
}

// superseded reports whether the catalog has been recovered elsewhere since this
// journal's was written.
func (s *Server) superseded(j *journal.Journal) bool {
	return j.Length() > 0 && j.Catalog().Position().Generation < s.gossip.latestGeneration()
}

func (s *Server) describe() proto.Description {
	j := s.journal.Load()
	if j == nil {
		if failure := s.Problem(); failure != nil {
			return proto.Description{Failure: failure.Error(), Stopped: errors.Is(failure, journal.ErrReplay)}
		}
		return proto.Description{}
	}
	_, err := s.leader()
	return proto.Description{
		Journal: string(j.ID()), Length: j.Length(), Generation: j.Catalog().Position().Generation,
		Voters: countVoters(j.Members()), Leads: err == nil, WantsVote: s.willing.Load(),
	}
}
