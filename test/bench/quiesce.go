package main

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	// The servers are idle once their work in idleWindow is within idleWork of what it is at rest,
	// which is the median of restWindows.
	restWindows = 9
	idleWindow  = 50 * time.Millisecond
	idleWork    = 5 * time.Millisecond
	idleWait    = 2 * time.Second
	// A store may look idle for deletionDelay before it deletes what was removed. Without a pause
	// that long, the deleting would slow the next contestant's turn.
	deletionDelay = 500 * time.Millisecond

	// These decide how much free memory is touched before a workload. Its bytes may be in a store's
	// files, a client's cache and the page cache, and it needs inodes and buffers besides. Touching
	// more than warmLimit would push its blocks out of the page cache.
	warmCopies = 3
	warmExtra  = 64 * mib
	warmLimit  = 2047 * mib
)

// machine is what the contestants share.
type machine struct {
	dataDir string        // on the backing filesystem
	resting time.Duration // the work that heartbeats and timers take in idleWindow
}

// newMachine must be called while the servers have nothing to do.
func newMachine(dataDir string) (m machine, err error) {
	windows := make([]time.Duration, restWindows)
	for n := 0; n < restWindows && err == nil; n++ {
		windows[n], err = workInWindow()
	}
	return machine{dataDir, percentile(windows, 50)}, err
}

// quiesce gives every workload the same start: no work left from the one before, and enough free
// memory for its bytes that is quick to use. A virtual machine may hand idle free pages back to its
// host, and their next use is then many times slower.
func (m machine) quiesce(bytes int) error {
	err := bench.WithFile(m.dataDir, unix.O_RDONLY, func(fd int) error {
		return os.NewSyscallError("syncfs", unix.Syncfs(fd))
	})
	if err != nil {
		return err
	}
	if err := m.awaitIdle(); err != nil {
		return err
	}
	return m.warmMemory(min(warmCopies*bytes+warmExtra, warmLimit))
}

// warmMemory touches and frees some bytes in each of the sizes that stores allocate, since the kernel
// keeps free pages apart by size: huge pages, the page cache's large folios, and single pages.
func (m machine) warmMemory(bytes int) error {
	huge, err := bench.TouchedMemory(bytes)
	if err != nil {
		return err
	}
	file := filepath.Join(m.dataDir, "warm")
	err = errors.Join(bench.WriteFile(file, huge[:bytes/2]), touchSinglePages(bytes/2))
	return errors.Join(err, os.Remove(file), os.NewSyscallError("munmap", unix.Munmap(huge)))
}

func touchSinglePages(bytes int) error {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // fails only where there are none
	return errors.Join(os.NewSyscallError("madvise", unix.Madvise(memory, unix.MADV_POPULATE_WRITE)), os.NewSyscallError("munmap", unix.Munmap(memory)))
}

// awaitIdle waits, for idleWait at most, until the processes of this PID namespace are idle.
func (m machine) awaitIdle() error {
	for deadline := time.Now().Add(idleWait); time.Now().Before(deadline); {
		if work, err := workInWindow(); err != nil || work <= m.resting+idleWork {
			return err
		}
	}
	return nil
}

// workInWindow waits for idleWindow, and returns the processor time used meanwhile.
func workInWindow() (time.Duration, error) {
	before, err := processorTime()
	if err != nil {
		return 0, err
	}
	time.Sleep(idleWindow)
	after, err := processorTime()
	return after - before, err
}

// processorTime returns the time that all the processes have used.
func processorTime() (time.Duration, error) {
	entries, err := os.ReadDir("/proc")
	var total time.Duration
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			used, _ := harness.CPUTime(pid) // 0 if it has just exited
			total += used
		}
	}
	return total, err
}
