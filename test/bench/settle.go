package main

import (
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
)

const (
	// The servers are idle once they use at most idleWork of a core's time in idleWindow.
	idleWindow = 50 * time.Millisecond
	idleWork   = 5 * time.Millisecond
	idleWait   = 2 * time.Second
	// A store may look idle for deletionDelay before it deletes what was removed. That
	// work would then fall in the next turn, whoever's it is.
	deletionDelay = 500 * time.Millisecond

	// A workload may fill a store's files, a client's cache and the page cache,
	// and needs inodes and buffers besides. Past the limit, warming would push
	// its blocks out of the page cache.
	warmCopies = 3
	warmExtra  = 64 * mib
	warmLimit  = 2047 * mib
)

// machine is what the contestants share.
type machine struct {
	dataDir string // on the backing filesystem
}

// settle gives every workload over so many bytes the same start: no work left
// from the one before, and free memory that is quick to use. A virtual machine may
// hand idle free pages back to its host, and their next use is then many times slower.
func (m machine) settle(bytes int) error {
	err := bench.WithFile(m.dataDir, unix.O_RDONLY, func(fd int) error {
		return os.NewSyscallError("syncfs", unix.Syncfs(fd))
	})
	if err != nil {
		return err
	}
	if err := awaitIdle(); err != nil {
		return err
	}
	memory, err := bench.TouchedMemory(min(warmCopies*bytes+warmExtra, warmLimit))
	if err != nil {
		return err
	}
	return os.NewSyscallError("munmap", unix.Munmap(memory))
}

// awaitIdle waits for the processes of this PID namespace, for idleWait at most.
func awaitIdle() error {
	before, err := processorTime()
	for deadline := time.Now().Add(idleWait); err == nil && time.Now().Before(deadline); {
		time.Sleep(idleWindow)
		var after time.Duration
		if after, err = processorTime(); after-before <= idleWork {
			break
		}
		before = after
	}
	return err
}

// processorTime sums the clocks of all processes, which are finer than /proc's ticks.
func processorTime() (time.Duration, error) {
	entries, err := os.ReadDir("/proc")
	var total time.Duration
	for _, entry := range entries {
		var used unix.Timespec
		pid, err := strconv.Atoi(entry.Name())
		if err == nil && unix.ClockGettime(int32(^pid<<3|2), &used) == nil { // as clock_getcpuclockid does
			total += time.Duration(used.Nano())
		}
	}
	return total, err
}
