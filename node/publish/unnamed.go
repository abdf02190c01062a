package publish

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

// PublishAsNew makes a file, with a copy of some content as its first version. That is a first
// put, so readers wait for the bytes, and the name goes if they cannot be stored.
func (p *Publisher) PublishAsNew(ctx context.Context, file *catalog.Entry, source *Content, fsynced bool) (none block.Version, _ error) {
	claim := p.NewClaim(file.Ino)
	view, err := claim.Create(ctx, catalog.Recreate(file))
	if err != nil {
		return none, err
	}
	defer claim.Release()

	target, content := Target{File: view.Entry, Level: file.Level}, &Content{publisher: p}
	copySource := func() (*store.Writer, error) {
		return p.Store.Copy(source.copy.File(), content.writingSpec(&claim, target))
	}
	if _, err := content.create(&claim, target, copySource); err != nil {
		return none, err
	}
	defer content.Close()
	_, modified, err := source.Stat()
	if err == nil {
		err = content.SetModified(modified)
	}
	if err != nil {
		return none, err
	}

	pending, err := p.Prepare(&claim, content, Options{Target: target, Fsynced: fsynced})
	if err != nil {
		return none, err
	}
	defer pending.Close()
	if pending.Err != nil {
		return none, pending.Err
	}
	p.Publish(&claim, pending)
	return pending.Version, nil
}

// TakeUp has content that began with no file follow a version of one, under a new claim.
func (c *Content) TakeUp(claim *Claim, published block.VersionID) {
	c.link.name, c.link.provenance.Base = claim.name, published
	c.link.setVersion(claim.Version())
}
