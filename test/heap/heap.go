// Package heap measures the Go heap, for the tests and tools that check how much
// memory a block takes.
package heap

import "runtime"

// Live collects garbage, and returns the bytes that are still in use.
func Live() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
