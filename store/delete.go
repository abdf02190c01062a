package store

import (
	"errors"
	"log/slog"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/aside"
	"github.com/blockfs/blockfs/store/internal/index"
)

// deleter carries out the deletions that the index returns. Each runs in a goroutine of
// its own, so that whoever waits for it can give up if its disk hangs.
type deleter struct {
	index *index.Index
	log   *slog.Logger
}

// Run returns once the files are deleted, or their disk has hung.
func (d *deleter) Run(deletions index.Deletions) {
	d.Start(deletions)
	await(deletions)
}

// Start is Run, but does not wait.
func (d *deleter) Start(deletions index.Deletions) {
	for _, deletion := range deletions {
		go d.delete(deletion)
	}
}

func (d *deleter) delete(deletion *index.Deletion) {
	defer d.index.Deleted(deletion)
	a := attachmentOf(deletion.Volume)
	a.monitor.Check()
	for _, name := range deletion.Names {
		if err := a.pathOf(name).Remove(); err != nil {
			d.log.Warn("cannot delete a copy", "error", err)
		}
	}
}

// awaitAll waits for every deletion that has begun, unless its disk has hung.
func (d *deleter) awaitAll() { await(d.index.DeletionsInProgress()) }

func await(deletions []*index.Deletion) {
	for _, deletion := range deletions {
		attachmentOf(deletion.Volume).Await(deletion.Done())
	}
}

// AwaitDeletions returns once the filesystems have back the space of all that has been
// dropped or cut short. It does not wait for a disk that has hung.
func (s *Store) AwaitDeletions() {
	s.deleter.awaitAll()
	s.pages.UnlockDemoted()
	for _, a := range s.attachments() {
		if s.index.HasUntrimmed(a.record) {
			a.UnlessHung(func() { s.trim(a) })
		}
	}
}

// freeSpace is the periodic work on every volume. It deletes what had to wait while the
// volume was hung, and trims files that were in use.
func (s *Store) freeSpace(a *attachment) {
	s.deleter.Run(s.index.ResumeDeletions(a.record))
	s.trim(a)
}

// SetAside is like Drop, but moves replicas on disk to lost+found. One that cannot
// be moved stays listed.
func (s *Store) SetAside(ids ...block.VersionID) (err error) {
	for _, id := range ids {
		err = errors.Join(err, s.setAside(id))
	}
	return err
}

func (s *Store) setAside(id block.VersionID) error {
	replica, mustMove, deletions := s.index.BeginSetAside(id)
	s.deleter.Run(deletions)
	if !mustMove {
		return nil
	}
	_, err := attachmentOf(replica.File.Volume()).aside.MoveIn(pathOf(replica), aside.LostAndFound)
	s.deleter.Run(s.index.EndSetAside(replica, err == nil))
	return err
}
