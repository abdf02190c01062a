// Package fakestore has moved to test/fakestore.
package fakestore

import "github.com/blockfs/blockfs/test/fakestore"

// Store has moved.
//
//go:fix inline
type Store = fakestore.Store

// New has moved.
//
//go:fix inline
func New() *fakestore.Store { return fakestore.New() }
