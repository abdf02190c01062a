package catalog

// Settle is the old name of Resolve.
//
//go:fix inline
type Settle = Resolve

// Mark is the old name of Position.
//
//go:fix inline
type Mark = Position

// Mark is the old name of Position.
//
//go:fix inline
func (c *Catalog) Mark() Position { return c.Position() }

// Edit is the old form of ApplyTo.
//
//go:fix inline
func (op *SetAttr) Edit(e *Entry, now int64) { op.ApplyTo(&e.Inode, now) }
