package node

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// MayRemove says whether the caller may remove a file from its directory.
type MayRemove func(dir, file *catalog.Entry) bool

// whole returns the entry of the version that the handle has open, unless it has
// a draft or a slice.
func (h *Handle) whole() (*catalog.Entry, error) {
	switch {
	case h.version == nil:
		return nil, block.ErrBusy.Errorf("it is being written")
	case IsSlice(h.version.entry.Ino):
		return nil, block.ErrInvalid.Errorf("it is only a range of a map output's data file")
	}
	return h.version.entry, nil
}

// Removal returns what would remove the handle's file, or nil if that has gone
// or has a newer version.
func (h *Handle) Removal(ctx context.Context, may MayRemove) (*catalog.Remove, error) {
	opened, err := h.whole()
	if err != nil {
		return nil, err
	}
	file, err := h.node.master.Lookup(ctx, catalog.Self(opened.Ino))
	if err != nil || file.Origin != opened.Origin {
		return nil, ignoreNotFound(err)
	}
	dir, err := h.node.master.Lookup(ctx, catalog.Self(file.Parent))
	if err != nil {
		return nil, ignoreNotFound(err)
	}
	if !may(dir.Entry, file.Entry) {
		return nil, block.ErrPermission
	}
	return &catalog.Remove{At: file.Key(), Only: &catalog.FileVersion{File: file.Ino, Version: file.Version.ID}}, nil
}

// RemoveIfCurrent carries out the handle's Removal, if it has one.
func (h *Handle) RemoveIfCurrent(ctx context.Context, may MayRemove) error {
	for {
		remove, err := h.Removal(ctx, may)
		if remove == nil {
			return err
		}
		// With ErrNotFound it has just moved or been replaced, and with ErrBusy it still may be.
		_, err = h.node.master.ChangeUnseen(ctx, catalog.Op{Remove: remove})
		if !errors.Is(err, block.ErrNotFound) && !errors.Is(err, block.ErrBusy) {
			return err
		}
	}
}
