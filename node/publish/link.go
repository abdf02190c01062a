package publish

import (
	"log/slog"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// recoveryLink is a second name for a copy on disk, by which package recovery finds it
// after the node has stopped or crashed. The name says what the copy is, so it is
// rewritten whenever that changes.
type recoveryLink struct {
	copy       *store.Writer
	provenance store.Provenance
	wanted     bool
	name       string // of the file, for the log
	log        *slog.Logger
}

// update only logs a failure, since a file on a full disk must still be able to shrink.
func (l *recoveryLink) update() {
	if !l.wanted {
		return
	}
	if err := l.copy.LinkForRecovery(l.provenance); err != nil {
		l.log.Warn("an open file would not outlive a crash of this node", "block", l.name, "error", err)
	}
}

func (l *recoveryLink) setVersion(id block.VersionID) {
	l.provenance.Version = id
	l.update()
}

func (l *recoveryLink) setReplaces(id block.VersionID) {
	l.provenance.Base = id
	l.update()
}

func (l *recoveryLink) setWhole() {
	l.provenance.Missing = 0
	l.update()
}

// LinkForRecovery makes the content outlive a stop or crash of the node. With mapped, a
// program can sync it through a mapping without the node's knowledge.
func (c *Content) LinkForRecovery(mapped bool) {
	c.link.wanted, c.link.provenance.Mapped = true, mapped
	c.link.update()
}

// IsLinked reports whether LinkForRecovery has been called.
func (c *Content) IsLinked() bool { return c.link.wanted }

// SyncForRecovery is LinkForRecovery, but the bytes so far also survive a power cut.
// It reports false for content in memory.
func (c *Content) SyncForRecovery(mapped bool) (onDisk bool, _ error) {
	c.link.provenance.Mapped = mapped
	onDisk, err := c.copy.SyncForRecovery(c.link.provenance)
	c.link.wanted = c.link.wanted || onDisk
	return onDisk, err
}

// RecoverAs has recovery create the content's file, if the master never did. A nil entry undoes that.
func (c *Content) RecoverAs(e *catalog.Entry) {
	c.link.provenance.New = store.NewFile{}
	if e != nil {
		c.link.provenance.New = store.NewFile{Dir: e.Parent, Name: e.Name, Mode: e.Mode, UID: e.UID, GID: e.GID}
	}
	c.link.update()
}

// RecoverOver sets the bytes that the file must have for the content to be
// recovered, as a catalog.Inode's BytesID. It takes effect at the next SyncForRecovery.
func (c *Content) RecoverOver(origin block.VersionID) { c.link.provenance.Base = origin }

// RemoveRecoveryLink is for content whose file has been removed.
func (c *Content) RemoveRecoveryLink() {
	c.link.wanted = false
	c.copy.RemoveRecoveryLink()
}
