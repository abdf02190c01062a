package main

import (
	"fmt"
	"time"

	"github.com/blockfs/blockfs/test/internal/harness"
)

const (
	// patience bounds every wait for a condition. It is no measure of speed.
	patience = 45 * time.Second
	poll     = 100 * time.Millisecond
)

func eventually(check func() error) error { return harness.Poll(patience, poll, check) }

// bounded gives up on a call that hangs. No signal ends a close, so it is left behind.
func bounded(what string, limit time.Duration, call func() error) error {
	done := make(chan error, 1)
	go func() { done <- call() }()
	select {
	case err := <-done:
		return err
	case <-time.After(limit):
		return fmt.Errorf("a hang: %s took more than %v", what, limit)
	}
}
