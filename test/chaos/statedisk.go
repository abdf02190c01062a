package main

import (
	"errors"
	"fmt"
	"net/rpc"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// stateDisk is a filesystem for a node's state directory, which can fill up, hang, or lose what has
// not been synced. It is served through FUSE by a process that SIGSTOP can stop. Unlike fsfreeze,
// this needs no root, and the hang cannot outlast the run: when the process is killed, every call
// that waits for it fails.
type stateDisk struct {
	dir    string
	server *os.Process // nil until the start
	client *rpc.Client // of the StateServer in that process
}

// start returns once the filesystem is mounted.
func (s *stateDisk) start() error {
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return err
	}
	server := harness.Self(stateServerVariable, s.dir)
	pipes, err := harness.StartHelper(server)
	if err != nil {
		return err
	}
	s.server, s.client = server.Process, rpc.NewClient(pipes)
	if _, err := s.syncedUpTo(); err != nil {
		return fmt.Errorf("%s was not mounted: %w", s.dir, err)
	}
	return os.Chmod(s.dir, 0o700)
}

func (s *stateDisk) hang() (healer, error) { return s.resume, s.server.Signal(unix.SIGSTOP) }

func (s *stateDisk) resume() error { return s.server.Signal(unix.SIGCONT) }

func (s *stateDisk) fill() (healer, error) {
	return s.unfill, s.client.Call("StateServer.SetFull", true, nil)
}

func (s *stateDisk) unfill() error { return s.client.Call("StateServer.SetFull", false, nil) }

// stallSyncs keeps the journal's syncs from finishing, or lets them finish again.
func (s *stateDisk) stallSyncs(stall bool) error {
	return s.client.Call("StateServer.StallSyncs", stall, nil)
}

// syncedUpTo returns a time before which all that was written to the journal has been synced.
func (s *stateDisk) syncedUpTo() (time.Time, error) {
	var age time.Duration
	asked := time.Now()
	err := s.client.Call("StateServer.OldestUnsynced", true, &age)
	return asked.Add(-age), err
}

// cutPower drops what has not been synced: all of it or, unless the seed is 0, a random part.
func (s *stateDisk) cutPower(seed uint64) error {
	return s.client.Call("StateServer.CutPower", seed, nil)
}

// heal ends any fault.
func (s *stateDisk) heal() error { return errors.Join(s.resume(), s.unfill(), s.stallSyncs(false)) }

// save replaces the mount with a plain copy, which outlasts the run.
func (s *stateDisk) save(launcher *harness.Launcher) error {
	const script = `cp --archive "$0" "$0.saved"; umount --lazy "$0"; mv --no-target-directory "$0.saved" "$0"`
	return launcher.Run("sh", "-ec", script, s.dir)
}
