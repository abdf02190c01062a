package publish

import "github.com/blockfs/blockfs/internal/block"

// IsCopiedToPublish reports whether a checkpoint of the content is made from a copy, and so
// reads all of it, however little has been added.
func (c *Content) IsCopiedToPublish(level block.Level) bool {
	return c.copy.KernelWrites() || c.compressesAt(level)
}

// Replaces identifies the bytes that the content is to replace, as a catalog.Inode's BytesID.
func (c *Content) Replaces() block.VersionID { return c.link.provenance.Base }

// IsCopy reports whether the version has a file of its own, so that its content can go on changing.
func (p *Pending) IsCopy() bool { return p.encoded }

// ContinueAfter follows the publishing of a version that is a copy of the content. The
// content is now to replace that version, under the claim's next id.
func (c *Content) ContinueAfter(published block.Version, claim *Claim) {
	c.base = &published
	c.copy.SetReplaces(published.ID)
	c.link.provenance.Base = published.ID
	c.link.setVersion(claim.Version())
}
