package master

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// Three kinds of caller cannot leave a replacement to be synced in its own time.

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
	deadline := time.After(proto.PollWait)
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

func (m *Master) reclaim(s *session, _ proto.None) (proto.None, error) {
	var held []*replacement
	scan := m.newScan()
	for id, r := range m.replacements.byFallback {
		if !scan.step() {
			return proto.None{}, errNotLeader
		}
		if s.holds(id) || r.attempt != nil && s.holds(r.attempt.version.ID) {
			held = append(held, r)
		}
	}
	if len(held) == 0 {
		return proto.None{}, nil
	}
	return proto.None{}, m.awaitSync(s, held...)
}
