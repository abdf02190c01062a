package main

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	settlePause = 100 * time.Millisecond
	// A workload may fill a store's files, a client's cache and the page cache,
	// and needs inodes and buffers besides.
	warmCopies = 3
	warmExtra  = 64 * mib
)

// machine is what the contestants share.
type machine struct {
	dataDir string // on the backing filesystem
}

// settle gives every workload over so many bytes the same start: no work left
// from the one before, and free memory that is quick to use.
func (m machine) settle(bytes int) error {
	err := withFile(m.dataDir, unix.O_RDONLY, func(fd int) error {
		return os.NewSyscallError("syncfs", unix.Syncfs(fd))
	})
	if err != nil {
		return err
	}
	time.Sleep(settlePause)
	return warmMemory(warmCopies*bytes + warmExtra)
}

// warmMemory touches and frees memory. A virtual machine may hand idle free
// pages back to its host, and their next use is then many times slower.
func warmMemory(bytes int) error {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only makes the loop faster
	for i := 0; i < bytes; i += os.Getpagesize() {
		memory[i] = 1
	}
	return os.NewSyscallError("munmap", unix.Munmap(memory))
}
