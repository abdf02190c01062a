package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/test/history"
)

// levels are those of the clients' files. Each has a directory of the same name.
var levels = []string{"DISK_ONLY_2", "MEMORY_AND_DISK_2"}

// Clients contend for the hot names. The cold ones are seldom touched, so their blocks, and their
// absence, have to last through faults. The last ones are written only by a fault's victim, just
// before the fault.
const (
	hotNames  = 5 // at each level
	coldNames = 60
	lastNames = 2

	writerPause  = 120 * time.Millisecond // at most, between calls
	readerPause  = 60 * time.Millisecond
	failurePause = 200 * time.Millisecond
)

// name is one of the names that the clients use.
type name struct {
	register
	path    string // within a mount
	blockID bool
	log     bool // it is appended to, and never rewritten in place
	// drafts has a lock for each node. It keeps the node's reader out of an ordinary file while its
	// writer has that open, since they would share the draft, as on a local disk.
	drafts [nodeCount]sync.Mutex
}

// recordPresence records that the name was found, but not read. That says nothing of a BlockId, whose
// name is there during a first put that may yet be abandoned.
func (n *name) recordPresence(span history.Span) {
	if !n.blockID {
		n.record(span, present{}, nil)
	}
}

// load is a writer and a reader on every node, and the clients that a cycle adds to those.
type load struct {
	seed                      uint64
	hot, cold, last           []*name
	writers, readers, victims []*client
	burstDirs                 []*burstDir
	creators, visitors        []*client // of those directories
	open                      openLoad
	newFiles                  newFiles
	ledger                    ledger

	ctx         context.Context // of the clients that are running
	cancel      context.CancelFunc
	running     *errgroup.Group
	mu          sync.Mutex
	calls       tally                 // since the last audit
	lastSuccess map[*client]time.Time // the start of its last call that succeeded
	audits      int
}

func newLoad(tb *testbed, seed uint64) *load {
	l := &load{seed: seed, lastSuccess: map[*client]time.Time{}}
	for i := range hotNames + coldNames + lastNames {
		for _, level := range levels {
			n := &name{path: fmt.Sprintf("%s/file-%d", level, i)}
			if i%5 == 4 {
				n.path, n.log = fmt.Sprintf("%s/log-%d", level, i), true
			} else if i%2 == 0 {
				n.path, n.blockID = fmt.Sprintf("%s/rdd_%d_0", level, i), true
			}
			switch {
			case i < hotNames:
				l.hot = append(l.hot, n)
			case i < hotNames+coldNames:
				l.cold = append(l.cold, n)
			default:
				l.last = append(l.last, n)
			}
		}
	}
	for _, level := range levels {
		l.burstDirs = append(l.burstDirs, newBurstDir(level+"/burst"))
	}
	for _, n := range tb.nodes {
		newClient := func(id int) *client { return &client{id: id, node: n, rng: rand.New(rand.NewPCG(seed, uint64(id)))} }
		l.writers, l.readers = append(l.writers, newClient(10*n.index+1)), append(l.readers, newClient(10*n.index+2))
		l.victims = append(l.victims, newClient(10*n.index+3))
		l.creators, l.visitors = append(l.creators, newClient(10*n.index+4)), append(l.visitors, newClient(10*n.index+5))
	}
	return l
}

// populate makes the directories, and writes the cold names, so that every node has copies to lose.
func (l *load) populate() error {
	at := l.writers[0].node
	return errors.Join(os.Mkdir(at.Path(ledgerDir), 0o755), os.Mkdir(at.Path(newFilesDir), 0o755), putAll(l.cold, l.writers...))
}

// quietNames returns all the names but the hot ones.
func (l *load) quietNames() []*name {
	names := slices.Concat(l.cold, l.last)
	for _, d := range l.burstDirs {
		names = append(names, d.names...)
	}
	return names
}

// allowLoss has the next audit allow what an outage may have undone.
func (l *load) allowLoss(o outage) {
	l.ledger.mayLose = true
	for _, n := range slices.Concat(l.hot, l.quietNames()) {
		n.noteOutage(o)
	}
}

// putLast has the victim put blocks so shortly before its fault that no repair could make up for a
// replica that the put failed to make.
func (l *load) putLast(victim *node) error { return putAll(l.last, l.victims[victim.index]) }

func putAll(names []*name, clients ...*client) error {
	return unlessHung("a put in a healthy cluster", func() error {
		for i, n := range names {
			if err := clients[i%len(clients)].put(n); err != nil {
				return fmt.Errorf("a healthy cluster refuses a put: %w", err)
			}
		}
		return nil
	})
}

func (l *load) start() {
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.running, l.ctx = errgroup.WithContext(l.ctx)
	for _, c := range l.writers {
		l.running.Go(func() error { return l.drive(c, writerPause, l.change) })
	}
	for _, c := range l.readers {
		l.running.Go(func() error { return l.drive(c, readerPause, l.read) })
	}
}

// stop waits for the calls under way, and returns any violation that a client met.
func (l *load) stop() error {
	l.cancel()
	return unlessHung("a client's call", l.running.Wait)
}

// writingSince returns the nodes that have made a change since some time.
func (l *load) writingSince(since time.Time) (nodes []*node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.writers {
		if l.lastSuccess[c].After(since) {
			nodes = append(nodes, c.node)
		}
	}
	return nodes
}

func (l *load) drive(c *client, pause time.Duration, choose func(*client) (*name, func(*name) error)) error {
	for l.ctx.Err() == nil {
		n, call := choose(c)
		err := l.try(c, n, call)
		switch {
		case isViolation(err):
			return err
		case err != nil:
			time.Sleep(failurePause)
		default:
			pauseUpTo(l.ctx, c.rng, pause)
		}
	}
	return nil
}

// try makes a call, unless the client's node is down, or another of its clients is using the same ordinary
// file.
func (l *load) try(c *client, n *name, call func(*name) error) error {
	if !c.node.mounted.TryRLock() {
		return nil
	}
	defer c.node.mounted.RUnlock()
	if draft := &n.drafts[c.node.index]; !n.blockID {
		if !draft.TryLock() {
			return nil
		}
		defer draft.Unlock()
	}
	start := time.Now()
	err := call(n)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.calls.count(c.node, time.Since(start), err)
	if err == nil {
		l.lastSuccess[c] = start
	}
	return err
}

func (l *load) pick(c *client, coldPercent int) *name {
	names := l.hot
	if c.rng.IntN(100) < coldPercent {
		names = l.cold
	}
	return names[c.rng.IntN(len(names))]
}

func (l *load) change(c *client) (*name, func(*name) error) {
	n, usual := l.pick(c, 25), c.put
	if n.log {
		usual = c.appendLine
	}
	calls := []func(*name) error{usual, usual, usual, usual, c.replace, c.remove}
	return n, calls[c.rng.IntN(len(calls))]
}

func (l *load) read(c *client) (*name, func(*name) error) { return l.pick(c, 20), c.read }
