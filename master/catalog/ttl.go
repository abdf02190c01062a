package catalog

import (
	"iter"
	"math"
	"time"

	"github.com/google/btree"

	"github.com/blockfs/blockfs/internal/block"
)

// expiriesAtOnce bounds how long Expired holds the catalog's lock.
const expiriesAtOnce = 256

// SetTTL gives an inode a time to live of its own or, with nil, takes that away.
type SetTTL struct {
	Ino block.Ino
	TTL *block.TTL `msgpack:",omitempty"`
}

func (op *SetTTL) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetTTL) apply(s *state, now int64, _ *Result) error {
	e, err := s.tree.copyOf(op.Ino)
	if err != nil {
		return err
	}
	e.TTL, e.OwnTTL, e.Ctime = op.TTL, op.TTL != nil, now
	if !e.IsLinked() { // or it has no one directory to inherit from
		s.tree.inheritTTL(e)
	}
	s.tree.put(e)
	return nil
}

// Expired reports whether a block has outlived its time to live.
func (in *Inode) Expired(now int64) bool { return in.expires() && in.deadline() <= now }

// expires is false for a directory, which only passes its time to live on.
func (in *Inode) expires() bool { return in.TTL != nil && in.IsFile() }

func (in *Inode) deadline() int64 { return in.Written + int64(in.TTL.Span) }

// Expired yields the blocks that have outlived their time to live, earliest first.
// The loop holds no lock, and may change the catalog.
func (c *Catalog) Expired(now time.Time) iter.Seq[block.Ino] {
	return func(yield func(block.Ino) bool) {
		for from := (expiry{deadline: math.MinInt64}); ; {
			batch := c.expiredBatch(from, now.UnixNano())
			for _, due := range batch {
				if !yield(due.file) {
					return
				}
				from = expiry{due.deadline, due.file + 1}
			}
			if len(batch) < expiriesAtOnce {
				return
			}
		}
	}
}

func (c *Catalog) expiredBatch(from expiry, now int64) []expiry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.expiries.due(from, now, expiriesAtOnce)
}

// expiry is when a file's time to live runs out.
type expiry struct {
	deadline int64
	file     block.Ino
}

// expiryQueue holds the files that have a time to live, in order of deadline.
type expiryQueue struct{ sorted *btree.BTreeG[expiry] }

func newExpiryQueue() expiryQueue {
	return expiryQueue{btree.NewG(btreeDegree, func(a, b expiry) bool {
		return a.deadline < b.deadline || a.deadline == b.deadline && a.file < b.file
	})}
}

func (q expiryQueue) len() int { return q.sorted.Len() }

// add and remove ignore an entry that does not expire.
func (q expiryQueue) add(e *Entry) {
	if e.expires() {
		q.sorted.ReplaceOrInsert(expiry{e.deadline(), e.Ino})
	}
}

func (q expiryQueue) remove(e *Entry) {
	if e.expires() {
		q.sorted.Delete(expiry{e.deadline(), e.Ino})
	}
}

// due returns at most limit expiries, from one on, whose deadlines have come.
func (q expiryQueue) due(from expiry, now int64, limit int) (batch []expiry) {
	q.sorted.AscendRange(from, expiry{deadline: now + 1}, func(next expiry) bool {
		batch = append(batch, next)
		return len(batch) < limit
	})
	return batch
}
