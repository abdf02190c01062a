package master

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// Three kinds of caller cannot leave a replacement to be synced in its own time.

// maxReclaimWait is how long a node that needs room waits for replacements to be synced.
const maxReclaimWait = 10 * time.Second

var reclaimCall = method[none, none]{Name: "master.reclaim"}

// awaitSync brings the next steps for some replacements forward, and returns when
// they have been tried. After pollWait it fails with block.ErrBusy. It needs m.mu,
// and gives it up meanwhile.
func (m *Master) awaitSync(caller *session, replacements ...*replacement) error {
	if err := m.awaitStage(caller, m.takenOver); err != nil {
		return err
	}
	var attempts []*syncAttempt
	scan := m.newScan()
	for _, r := range replacements {
		if !scan.step() {
			return errNotLeader
		}
		if !r.isFailing() && !slices.ContainsFunc(m.replicaHolders(r.version), func(s *session) bool { return s.hung }) {
			if m.advance(r, true); r.attempt != nil {
				attempts = append(attempts, r.attempt)
			}
		}
	}
	deadline := time.After(pollWait)
	for _, a := range attempts {
		if err := m.awaitClose(caller, a.done, deadline); err != nil {
			return err
		}
	}
	return nil
}

// awaitVerdict returns once a version that may have been through a power cut has been
// checked, and its file reverted if need be. A reader then gets the fallback, not EIO.
func (m *Master) awaitVerdict(caller *session, id block.VersionID) error {
	if r := m.replacementOf(m.published(id)); r != nil && r.mayBeTorn() {
		return m.awaitSync(caller, r)
	}
	return nil
}

// syncBeforeRename syncs a file that has a fallback of its own before it replaces
// another. Neither fallback would do for both: the file's own may be half of a
// temporary file, and the other's would lose all of a log that is being rotated.
func (m *Master) syncBeforeRename(caller *session, op *catalog.Op) error {
	if op.Rename == nil || op.Rename.Exchange || op.Rename.NoReplace {
		return nil
	}
	moved := m.catalog.Get(op.Rename.From)
	r := m.replacementOf(moved)
	if r == nil || m.catalog.Get(op.Rename.To) == nil {
		return nil
	}
	if f, ok := m.catalog.FallbackOf(moved.Ino); !ok || f.Entry.Version.Size == 0 {
		return nil
	}
	return m.awaitSync(caller, r)
}

// ReclaimFallbacks turns the fallbacks that take room on this node into garbage, as far
// as their replacements can be synced within maxReclaimWait.
func (c *Client) ReclaimFallbacks(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, min(maxReclaimWait, c.cfg.Timeout/2))
	defer cancel()
	_, err := call(ctx, c, reclaimCall, none{})
	if errors.Is(err, block.ErrInterrupted) && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil
	}
	return err
}

func (m *Master) reclaim(s *session, _ none) (none, error) {
	var held []*replacement
	scan := m.newScan()
	for id, r := range m.replacements.byFallback {
		if !scan.step() {
			return none{}, errNotLeader
		}
		if s.holds(id) || r.attempt != nil && s.holds(r.attempt.version.ID) {
			held = append(held, r)
		}
	}
	if len(held) == 0 {
		return none{}, nil
	}
	return none{}, m.awaitSync(s, held...)
}
