package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

const (
	stateDiskVariable = "_BLOCKFS_TEST_STATE_DISK"
	stateDiskSize     = 512 << 20
	// stateCacheTime lets the kernel cache, as it would for a disk. Otherwise a starting master
	// would wait for the FUSE server at each of its many small reads.
	stateCacheTime = time.Hour
)

// stateDisk is a filesystem for a node's state directory, which can fill up or hang. It is a tmpfs,
// served through FUSE by a process that SIGSTOP can stop. Unlike fsfreeze, this needs no root, and
// the hang cannot outlast the run: when the process is killed, every call that waits for it fails.
type stateDisk struct {
	dir     string
	backing disk
	server  *os.Process // nil until the start
}

func newStateDisk(dir string) *stateDisk {
	return &stateDisk{dir: dir, backing: disk{dir + ".backing", stateDiskSize}}
}

// start returns once the filesystem is mounted.
func (s *stateDisk) start() error {
	if err := errors.Join(os.Mkdir(s.dir, 0o700), s.backing.create()); err != nil {
		return err
	}
	server := harness.Self(stateDiskVariable, s.backing.dir, s.dir)
	pipes, err := harness.StartHelper(server)
	if err != nil {
		return err
	}
	s.server = server.Process
	if _, err := io.ReadFull(pipes, make([]byte, 1)); err != nil {
		return fmt.Errorf("%s was not mounted: %w", s.dir, err)
	}
	return nil
}

// serveStateDisk is the main function of the FUSE server. It prints a line once the mount works.
func serveStateDisk(backing, dir string) error {
	root, err := fs.NewLoopbackRoot(backing)
	if err != nil {
		return err
	}
	// With passthrough, reads and writes would go on while this process is stopped.
	options := fuse.MountOptions{DirectMountStrict: true, DisabledCapabilities: fuse.CAP_PASSTHROUGH}
	server, err := fs.Mount(dir, root, &fs.Options{MountOptions: options, AttrTimeout: new(stateCacheTime), EntryTimeout: new(stateCacheTime)})
	if err != nil {
		return err
	}
	fmt.Println()
	server.Wait()
	return nil
}

func (s *stateDisk) hang() (healer, error) { return s.resume, s.server.Signal(unix.SIGSTOP) }

func (s *stateDisk) resume() error {
	if s.server == nil {
		return nil
	}
	return s.server.Signal(unix.SIGCONT)
}

// save copies the state to the directory under the mount, where it outlasts the run.
func (s *stateDisk) save(launcher *harness.Launcher) error {
	if err := unix.Unmount(s.dir, unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	return launcher.Run("cp", "--archive", s.backing.dir+"/.", s.dir)
}
