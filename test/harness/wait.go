package harness

import (
	"fmt"
	"time"
)

// Poller waits for conditions.
type Poller struct {
	Timeout  time.Duration // only there to end a hang, and no measure of speed
	Interval time.Duration // between checks
}

// Until repeats a check until it passes, and returns its last error if it never does.
func (p Poller) Until(check func() error) error {
	for deadline := time.Now().Add(p.Timeout); ; time.Sleep(p.Interval) {
		if err := check(); err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %v: %w", p.Timeout, err)
		}
	}
}

// Within makes a call, and fails if it has not returned within a limit. The call
// is then left running, because nothing can interrupt a close(2) that hangs.
func Within(limit time.Duration, what string, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("a hang: %s took more than %v", what, limit)
	}
}
