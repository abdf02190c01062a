package catalog

import "github.com/blockfs/blockfs/internal/block"

// Prepare makes a version pending, once its replicas are stored. Resolve then
// publishes or withdraws it. A file has at most one pending version.
type Prepare struct {
	Ino     block.Ino
	Pending Pending
	// OnlyOver, if set, is the version that the file must still have.
	OnlyOver *block.VersionID `msgpack:",omitempty"`
	// UnlessOwn makes it fail if the file has a level of its own.
	UnlessOwn bool `msgpack:",omitempty"`
	// Diff, if set, takes the place of the version's checksums: see Shortened.
	Diff *SumsDiff `msgpack:",omitempty"`
}

func (op *Prepare) touches() []Key { return []Key{Self(op.Ino)} }

func (op *Prepare) apply(s *state, _ int64, _ *Result) error {
	e, err := s.tree.copyOf(op.Ino)
	if err != nil {
		return err
	}
	if err := op.check(&e.Inode); err != nil {
		return err
	}
	e.Pending = new(op.Pending)
	if op.Diff != nil {
		if e.Pending.Version, err = op.Diff.expand(op.Pending.Version, e.Version); err != nil {
			return err
		}
	}
	s.versions.add(op.Pending.Version.ID, e.Ino)
	s.tree.put(e)
	return nil
}

func (op *Prepare) check(file *Inode) error {
	switch version := op.Pending.Version; {
	case !file.IsFile() || version.ID == 0:
		return block.ErrInvalid.Errorf("version %s does not fit file %d", version.ID, op.Ino)
	case file.Pending != nil:
		return block.ErrBusy
	case op.OnlyOver != nil && *op.OnlyOver != file.Version.ID:
		return block.ErrExists.Errorf("the block has been replaced")
	case op.UnlessOwn && file.OwnLevel:
		return block.ErrExists.Errorf("the block has been given a level")
	case file.Synced && !op.Pending.Synced && version.Level.Disk():
		return block.ErrClaimLost.Errorf("the block has been synced meanwhile")
	}
	return nil
}

// Resolve publishes or withdraws a pending version. If that version is not pending,
// it does nothing, so both the node and the master may ask for it.
type Resolve struct {
	Ino      block.Ino
	Version  block.VersionID
	Publish  bool      `msgpack:",omitempty"`
	Observed *Observed `msgpack:",omitempty"`
}

func (op *Resolve) touches() []Key { return []Key{Self(op.Ino)} }

func (op *Resolve) apply(s *state, now int64, result *Result) error {
	old := s.tree.byIno(op.Ino)
	if old == nil || old.Pending == nil || old.Pending.Version.ID != op.Version {
		return nil
	}
	e := new(*old)
	e.Pending = nil
	if op.Publish {
		op.publish(s, e, old.Pending, now)
		s.versions.supersede(old, e, op.Observed, result)
	} else {
		result.drop(op.Version)
	}
	s.tree.put(e)
	return nil
}

// publish makes a pending version that of an entry, which is the caller's own copy.
func (op *Resolve) publish(s *state, e *Entry, pending *Pending, now int64) {
	e.Version, e.Level, e.FirstPut = pending.Version, pending.Version.Level, false
	e.Mtime, e.Ctime, e.Synced = pending.Mtime, now, pending.Synced
	if pending.SameBytes {
		return
	}
	e.BytesID, e.Written, e.PairedWith, e.SyncedDraft = e.Version.ID, now, 0, ""
	e.OpenOn = pending.OpenOn
	s.pairs.release(e.Ino)
	if pending.Needs == 0 {
		s.pairs.pairByName(s.tree, e, s.tree.outputName(e), op.Observed)
		return
	}
	e.PairedWith = pending.Needs
	if partner := s.versions.fileOf(pending.Needs); partner != 0 {
		s.pairs.take(partner)
	}
}

// MarkSynced records that an fsync has made a version's replicas durable. It does
// nothing if the version has been replaced.
type MarkSynced FileVersion

func (op *MarkSynced) touches() []Key { return []Key{Self(op.File)} }

func (op *MarkSynced) apply(s *state, _ int64, result *Result) error {
	e, err := s.tree.copyOf(op.File)
	if err == nil && e.Version.ID == op.Version {
		e.Synced = true
		s.versions.dropFallback(e.Ino, result)
		s.tree.put(e)
	}
	return err
}

// MarkDraft records that a node has synced a draft of a file or, with Clear, that
// it no longer has one. Publishing new bytes clears Inode.SyncedDraft too.
type MarkDraft struct {
	File  block.Ino
	Node  block.NodeID
	Clear bool `msgpack:",omitempty"`
}

func (op *MarkDraft) touches() []Key { return []Key{Self(op.File)} }

func (op *MarkDraft) apply(s *state, _ int64, _ *Result) error {
	e, err := s.tree.copyOf(op.File)
	switch {
	case err != nil:
		return err
	case !op.Clear:
		e.SyncedDraft = op.Node
	case e.SyncedDraft == op.Node:
		e.SyncedDraft = ""
	}
	s.tree.put(e)
	return nil
}
