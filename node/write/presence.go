package write

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/publish"
)

// presence tells the rest of the cluster that a file is still open, although all that has been
// written to it is published. Its methods need Draft.mu.
type presence struct {
	publisher *publish.Publisher
	file      block.Ino
	// idle is held from when the draft first gives up its turn. As any claim does, it makes
	// a drain wait, and keeps the file from expiring.
	idle publish.Claim
	// inCatalog says that the file's OpenOn may be this node.
	inCatalog bool
}

func newPresence(publisher *publish.Publisher, file block.Ino) presence {
	return presence{publisher: publisher, file: file, idle: publisher.NewClaim(file)}
}

// hold must not be called while the draft's version is pending, since a new claim waits for that.
func (p *presence) hold() error {
	if p.idle.Held() {
		return nil
	}
	_, err := p.idle.Take(p.publisher.Life, publish.Idle)
	return err
}

// end comes with the draft's. A last close that publishes a version needs no more, and one
// that leaves the draft for recovery must do no more.
func (p *presence) end(last state) {
	p.idle.Release()
	if p.inCatalog && last == unchanged {
		p.inCatalog = false
		// If this fails, whoever waits for the close has the master ask this node.
		_, _ = p.publisher.Master.Names.Change(p.publisher.Life, catalog.Op{MarkClosed: &catalog.MarkClosed{File: p.file, Node: p.publisher.Self}})
	}
}

// IsOpen reports whether a file that has been published is still being added to, on any node.
func (s *Drafts) IsOpen(ctx context.Context, file block.Ino) (bool, error) {
	return s.publisher.Master.Claims.IsOpen(ctx, file)
}

// HasOpenOrKept answers the master, which has met a file that was open on this node.
func (s *Drafts) HasOpenOrKept(file block.Ino) bool {
	// The draft comes first, since one that ends is left for recovery before it is unlisted.
	return s.Has(file) || s.publisher.Store.MayHaveKeptDraft(file)
}
