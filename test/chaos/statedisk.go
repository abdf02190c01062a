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
)

const (
	stateDiskVariable = "_FAULTS_STATE_DISK"
	stateDiskSize     = 512 << 20
	// stateCacheTime lets the kernel cache, as it would for a disk. Otherwise a master
	// that starts would wait for the process at each of its many small reads.
	stateCacheTime = time.Hour
)

// stateDisk is a filesystem for a node's state directory, which can fill up or
// hang. It is a tmpfs, shown through FUSE by a process that can be stopped. Unlike
// a frozen filesystem that needs no root, and cannot outlast the run: when the
// process is killed, every call that waits for it fails.
type stateDisk struct {
	dir    string
	medium disk
	server *os.Process
}

func startStateDisk(dir string) (*stateDisk, error) {
	s := &stateDisk{dir: dir, medium: disk{dir + ".medium", stateDiskSize}}
	if err := errors.Join(os.Mkdir(dir, 0o700), s.medium.create()); err != nil {
		return nil, err
	}
	child := thisProgram(stateDiskVariable, s.medium.dir, dir)
	p, err := startChild(child)
	if err != nil {
		return nil, err
	}
	s.server = child.Process
	if _, err := io.ReadFull(p, make([]byte, 1)); err != nil {
		return nil, fmt.Errorf("%s was not mounted: %w", dir, err)
	}
	return s, nil
}

// serveStateDisk is the process's side. It prints a line once the mount works.
func serveStateDisk(medium, dir string) error {
	root, err := fs.NewLoopbackRoot(medium)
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

func (s *stateDisk) resume() error { return s.server.Signal(unix.SIGCONT) }

// save copies the state to the directory under the mount, where it outlasts the run.
func (s *stateDisk) save(l launcher) error {
	if err := unix.Unmount(s.dir, unix.MNT_DETACH); err != nil {
		return os.NewSyscallError("umount", err)
	}
	return l.run("cp", "--archive", s.medium.dir+"/.", s.dir)
}
