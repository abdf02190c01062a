// Package mount tests blockfs through the kernel, on nodes that are real
// processes, built with the race detector. Run it in both modes:
//
//	scripts/isolate 300 go test -count=1 -tags mount ./test/mount
//	scripts/isolate --no-passthrough 300 go test -count=1 -tags mount ./test/mount
//
// These flags go after the package:
//
//	-blockfs FILE  a binary to test instead, such as a faster one for long runs
//	-seed N        the seed of TestModel and TestHistories
//	-operations N  the length of TestModel
//	-actions N     the length of TestHistories, for each client
//
// Every test has a cluster of its own, and ends by checking that the nodes
// leak nothing, stop cleanly and have logged no error.
//
// No test is parallel, and none starts a process by accident while it has a block open. Until its
// exec, a child holds every descriptor of its parent, so a close in the parent would not be the last
// one.
package mount
