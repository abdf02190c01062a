// Package faultfs has moved to test/faultfs.
package faultfs

import "github.com/blockfs/blockfs/test/faultfs"

// Mount has moved.
//
//go:fix inline
func Mount(dir string, image faultfs.Image) (*faultfs.Disk, error) { return faultfs.Mount(dir, image) }

// Empty has moved.
//
//go:fix inline
func Empty() faultfs.Image { return faultfs.Empty() }

// Call has moved.
//
//go:fix inline
type Call = faultfs.Call

// Disk has moved.
//
//go:fix inline
type Disk = faultfs.Disk

// Image has moved.
//
//go:fix inline
type Image = faultfs.Image

// Op has moved.
//
//go:fix inline
type Op = faultfs.Op

// The kinds of call have moved.
//
//go:fix inline
const (
	Lookup   = faultfs.Lookup
	Stat     = faultfs.Stat
	StatFS   = faultfs.StatFS
	Open     = faultfs.Open
	Read     = faultfs.Read
	List     = faultfs.List
	Create   = faultfs.Create
	Mkdir    = faultfs.Mkdir
	Link     = faultfs.Link
	Rename   = faultfs.Rename
	Remove   = faultfs.Remove
	Write    = faultfs.Write
	SetAttr  = faultfs.SetAttr
	Allocate = faultfs.Allocate
	Sync     = faultfs.Sync
)
