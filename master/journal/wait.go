package journal

import (
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// waitPoll is how often a wait checks whether it is still worth while.
	waitPoll = 100 * time.Millisecond
	// minTimeout keeps a short Config.Timeout from ending terms on a disk that is only busy.
	minTimeout = 2 * time.Second
)

var errDiskHung = errors.New("the disk of the state directory does not answer")

// awaitUnless waits for some work, until giveUp returns an error. Neither a system
// call nor one of Raft's futures can be cancelled, so the work has a goroutine of
// its own, and may still take effect afterwards.
func awaitUnless(giveUp func() error, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	poll := time.NewTicker(waitPoll)
	defer poll.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-poll.C:
			if err := giveUp(); err != nil && len(done) == 0 {
				return err
			}
		}
	}
}

// await waits for some work for at most the journal's timeout, and not at all once
// the journal has broken or has given way to the other masters. It counts polls, so
// that a process that was stopped does not blame the disk.
func (j *Journal) await(work func() error) error {
	var waited time.Duration
	return awaitUnless(func() error {
		if waited += waitPoll; waited >= j.timeout {
			return fmt.Errorf("neither its disk nor a majority of the masters has answered for %s", j.timeout)
		}
		return j.obstacle()
	}, work)
}

// obstacle returns why no wait on the journal can be expected to end, or nil.
func (j *Journal) obstacle() error {
	switch {
	case j.Err() != nil:
		return j.Err()
	case j.transport.life.Err() != nil:
		return raft.ErrRaftShutdown
	case j.DiskHangs() && len(j.Members()) > 1: // a lone master has nobody to give way to
		return errDiskHung
	}
	return nil
}

// DiskHangs reports whether the journal has been waiting for its disk for too long.
// Meanwhile it neither calls the other masters nor takes new connections from them,
// so that they elect a leader among themselves.
func (j *Journal) DiskHangs() bool { return j.log.watch.isHung() }
