package catalog

import "github.com/blockfs/blockfs/internal/block"

// Prepare makes a stored version pending.
type Prepare struct {
	Ino     block.Ino
	Pending Pending
	// OnlyOver, if set, is the version that the file must still have.
	OnlyOver *block.VersionID `msgpack:",omitempty"`
	// UnlessOwn refuses it for a file that has a level of its own.
	UnlessOwn bool `msgpack:",omitempty"`
	// Diff, if set, takes the place of the version's checksums: see Shortened.
	Diff *SumsDiff `msgpack:",omitempty"`
}

func (op *Prepare) touches() []Key { return []Key{Self(op.Ino)} }

func (op *Prepare) apply(s *state, _ int64, _ *Result) error {
	e, err := s.edit(op.Ino)
	version := op.Pending.Version
	switch {
	case err != nil:
		return err
	case !e.IsFile() || version.ID == 0:
		return block.ErrInvalid.Errorf("version %s does not fit file %d", version.ID, op.Ino)
	case e.Pending != nil:
		return block.ErrBusy
	case op.OnlyOver != nil && *op.OnlyOver != e.Version.ID:
		return block.ErrExists.Errorf("the block has been replaced")
	case op.UnlessOwn && e.OwnLevel:
		return block.ErrExists.Errorf("the block has been given a level")
	case e.Synced && !op.Pending.Synced && version.Level.Disk():
		return block.ErrClaimLost.Errorf("the block has been synced meanwhile")
	}
	e.Pending = new(op.Pending)
	if op.Diff != nil {
		if e.Pending.Version, err = op.Diff.expand(version, e.Version); err != nil {
			return err
		}
	}
	s.versions[version.ID] = e.Ino
	s.put(e)
	return nil
}

// Settle publishes or withdraws a pending version. If that version is not
// pending, it does nothing.
type Settle struct {
	Ino      block.Ino
	Version  block.VersionID
	Publish  bool      `msgpack:",omitempty"`
	Observed *Observed `msgpack:",omitempty"`
}

func (op *Settle) touches() []Key { return []Key{Self(op.Ino)} }

func (op *Settle) apply(s *state, now int64, result *Result) error {
	old := s.inode(op.Ino)
	if old == nil || old.Pending == nil || old.Pending.Version.ID != op.Version {
		return nil
	}
	e := new(*old)
	if op.Publish {
		e.Version, e.Level, e.Unborn = e.Pending.Version, e.Pending.Version.Level, false
		e.Mtime, e.Ctime, e.Synced = e.Pending.Mtime, now, e.Pending.Synced
		if !e.Pending.SameBytes {
			e.Origin, e.Written, e.Follows, e.SyncedDraft = e.Version.ID, now, 0, ""
			delete(s.followed, e.Ino)
			if e.Pending.Needs != 0 {
				s.pairWith(e, e.Pending.Needs)
			} else {
				s.pair(e, op.Observed)
			}
		}
		s.supersede(old, e, op.Observed, result)
	} else {
		result.Dropped = []block.VersionID{op.Version}
	}
	e.Pending = nil
	s.put(e)
	return nil
}

// MarkSynced records that a version's replicas have been synced, unless the
// version has been replaced.
type MarkSynced FileVersion

func (op *MarkSynced) touches() []Key { return []Key{Self(op.File)} }

func (op *MarkSynced) apply(s *state, _ int64, result *Result) error {
	e, err := s.edit(op.File)
	if err == nil && e.Version.ID == op.Version {
		e.Synced = true
		s.fallbacks.drop(e.Ino, result)
		s.put(e)
	}
	return err
}
