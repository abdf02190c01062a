// Package disk runs real nodes on a disk that fails, and cuts its power. Run
// it in both modes:
//
//	scripts/isolate 300 go test -count=1 -tags mount ./test/disk
//	scripts/isolate --no-passthrough 300 go test -count=1 -tags mount ./test/disk
//
// TestSweep records the disk calls of each scenario. It then runs the scenario
// again for each call and each fault: the call fails, or the power is cut just
// before it. Every run ends in a power cut, after which the nodes must start, have
// all that was synced, have the old or the new version of each file that was replaced,
// serve no wrong byte, take writes and leak no file.
//
// These flags go after the package:
//
//	-blockfs FILE  a binary to test instead of building one
//	-parts N       divides the faults into parts; 1 is the whole sweep, which takes an hour
//	-part N        the part to try, from 0
//	-seed N        chooses what the power cuts keep
//
// No test is parallel. Until its exec, a child holds every descriptor of its parent, so a close in
// the parent would not be the last one.
package disk
