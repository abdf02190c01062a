// Package heap has moved to test/heap.
package heap

import "github.com/blockfs/blockfs/test/heap"

// Live has moved.
//
//go:fix inline
func Live() int { return heap.Live() }
