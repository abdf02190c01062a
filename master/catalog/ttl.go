package catalog

import (
	"iter"
	"math"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// SetTTL gives an entry a time to live of its own or, with nil, takes that away.
type SetTTL struct {
	Ino block.Ino
	TTL *block.TTL `msgpack:",omitempty"`
}

func (op *SetTTL) touches() []Key { return []Key{Self(op.Ino)} }

func (op *SetTTL) apply(s *state, now int64, _ *Result) error {
	return s.update(op.Ino, now, func(e *Entry) {
		e.TTL, e.OwnTTL = op.TTL, op.TTL != nil
		s.inheritTTL(e)
	})
}

func (e *Entry) expires() bool { return e.TTL != nil && e.IsFile() }

func (e *Entry) deadline() int64 { return e.Written + int64(e.TTL.Span) }

// Expired reports whether a block has outlived its time to live.
func (e *Entry) Expired(now int64) bool { return e.expires() && e.deadline() <= now }

// expiry is when a file is due to go.
type expiry struct {
	deadline int64
	file     block.Ino
}

func (e *Entry) expiry() expiry { return expiry{e.deadline(), e.Ino} }

func byDeadline(a, b expiry) bool {
	return a.deadline < b.deadline || a.deadline == b.deadline && a.file < b.file
}

// expiriesAtOnce bounds how long Expired holds the catalog's lock.
const expiriesAtOnce = 256

// Expired yields the blocks that have outlived their time to live, earliest first.
// The loop may change the catalog.
func (c *Catalog) Expired(now time.Time) iter.Seq[block.Ino] {
	return func(yield func(block.Ino) bool) {
		for from := (expiry{deadline: math.MinInt64}); ; {
			some := c.expiredFrom(from, now.UnixNano())
			for _, due := range some {
				if !yield(due.file) {
					return
				}
				from = expiry{due.deadline, due.file + 1}
			}
			if len(some) < expiriesAtOnce {
				return
			}
		}
	}
}

func (c *Catalog) expiredFrom(from expiry, now int64) (some []expiry) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	c.expiring.AscendRange(from, expiry{deadline: now + 1}, func(due expiry) bool {
		some = append(some, due)
		return len(some) < expiriesAtOnce
	})
	return some
}
