package main

import (
	"net/rpc"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/blockfs/blockfs/test/faultfs"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	stateServerVariable = "_BLOCKFS_TEST_STATE_SERVER"
	// segmentPrefix starts the names of the files of the journal's log. Their paths would not do:
	// faultfs does not follow the rename of a directory, by which a founder makes its journal.
	segmentPrefix = "segment-"
	// stalledSyncPause keeps a master whose syncs are stalled from spinning.
	stalledSyncPause = time.Millisecond
)

// StateServer is the process behind a stateDisk. Its methods have the form that net/rpc asks for,
// and only one is called at a time.
type StateServer struct {
	dir     string
	disk    *faultfs.Disk
	stalled atomic.Bool
}

// serveStateDisk is the main function of that process.
func serveStateDisk(dir string) error {
	s := &StateServer{dir: dir}
	if err := s.mount(faultfs.Empty()); err != nil {
		return err
	}
	if err := rpc.Register(s); err != nil {
		return err
	}
	rpc.ServeConn(harness.Pipes{Reader: os.Stdin, WriteCloser: os.Stdout})
	return nil
}

func (s *StateServer) mount(image faultfs.Image) (err error) {
	if s.disk, err = faultfs.Mount(s.dir, image); err == nil {
		s.disk.Intercept(s.interruptStalledSync)
	}
	return err
}

// interruptStalledSync stalls a sync by having the master repeat it. To block the call would also
// block appends, since the kernel holds a FUSE file's lock throughout its sync.
func (s *StateServer) interruptStalledSync(call faultfs.Call) syscall.Errno {
	if call.Op != faultfs.Sync || !strings.HasPrefix(path.Base(call.Path), segmentPrefix) || !s.stalled.Load() {
		return 0
	}
	time.Sleep(stalledSyncPause)
	return syscall.EINTR
}

// SetFull is faultfs.Disk.SetFull.
func (s *StateServer) SetFull(full bool, _ *bool) error { //nolint:unparam // net/rpc needs the error
	s.disk.SetFull(full)
	return nil
}

// StallSyncs begins or ends a time in which no sync of the journal finishes.
func (s *StateServer) StallSyncs(stall bool, _ *bool) error { //nolint:unparam // net/rpc needs the error
	s.stalled.Store(stall)
	return nil
}

// OldestUnsynced gives the age of the oldest write to the journal that has not been synced, or 0.
func (s *StateServer) OldestUnsynced(_ bool, age *time.Duration) error { //nolint:unparam // net/rpc needs the error
	*age = s.disk.OldestUnsynced(segmentPrefix)
	return nil
}

// CutPower replaces the disk with what a power cut leaves of it.
func (s *StateServer) CutPower(seed uint64, _ *bool) error {
	survives := faultfs.KeepNone
	if seed != 0 {
		survives = faultfs.KeepSome(seed)
	}
	image := s.disk.PowerCut(survives)
	if err := s.disk.Unmount(); err != nil {
		return err
	}
	s.stalled.Store(false)
	return s.mount(image)
}
