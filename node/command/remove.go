package command

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
)

// MayRemove says whether the caller may remove a file from its directory.
type MayRemove func(dir, file *catalog.Entry) bool

// RemoveGroup deletes a group's blocks in one step.
func (s *Service) RemoveGroup(ctx context.Context, remove catalog.RemoveGroup) error {
	_, err := s.cfg.Names.ChangeOutsideKernel(ctx, catalog.Op{RemoveGroup: &remove})
	return err
}

// Removal returns the operation that would remove an open version's file. There is none,
// and no error, if the file has gone or has newer bytes. It takes nil for a file that is
// open as a draft. It follows a file that has moved. Of a linked file it removes only the
// name by which that was opened.
func (s *Service) Removal(ctx context.Context, opened *read.Version, name catalog.Key, may MayRemove) (*catalog.Remove, error) {
	entry, err := wholeFile(opened)
	if err != nil {
		return nil, err
	}
	file, err := s.cfg.Names.Lookup(ctx, catalog.Self(entry.Ino))
	if err == nil && (entry.IsLinked() || file.IsLinked()) {
		file, err = s.cfg.Names.Lookup(ctx, name)
	}
	if err != nil || file.Ino != entry.Ino || file.BytesID != entry.BytesID {
		return nil, block.IgnoreNotFound(err)
	}
	dir, err := s.cfg.Names.Lookup(ctx, catalog.Self(file.Parent))
	if err != nil {
		return nil, block.IgnoreNotFound(err)
	}
	if !may(dir.Entry, file.Entry) {
		return nil, block.ErrPermission
	}
	return &catalog.Remove{At: file.Key(), Only: &catalog.FileVersion{File: file.Ino, Version: file.Version.ID}}, nil
}

// RemoveIfCurrent carries out an open version's Removal, if it has one.
func (s *Service) RemoveIfCurrent(ctx context.Context, opened *read.Version, name catalog.Key, may MayRemove) error {
	for {
		remove, err := s.Removal(ctx, opened, name, may)
		if remove == nil {
			return err
		}
		// With ErrNotFound the file has just moved or been replaced, and with ErrBusy it still may be.
		_, err = s.cfg.Names.ChangeOutsideKernel(ctx, catalog.Op{Remove: remove})
		if !errors.Is(err, block.ErrNotFound) && !errors.Is(err, block.ErrBusy) {
			return err
		}
	}
}

// wholeFile returns the entry of an open version. It refuses a draft, which is nil, and a slice.
func wholeFile(opened *read.Version) (*catalog.Entry, error) {
	switch {
	case opened == nil:
		return nil, block.ErrBusy.Errorf("it is being written")
	case spark.IsSlice(opened.Entry().Ino):
		return nil, block.ErrInvalid.Errorf("it is only a range of a map output's data file")
	}
	return opened.Entry(), nil
}
