package main

import (
	"time"

	"github.com/blockfs/blockfs/internal/control"
)

const (
	// electionTime is how long a report waits for a master, so that a failover does not fail it.
	electionTime = 3 * time.Second
	masterPoll   = 100 * time.Millisecond
)

// noMasterError says that a node has no master. It carries what the node knows without
// one.
type noMasterError struct{ view control.LocalView }

func (e *noMasterError) Error() string {
	const start = "the node cannot reach its master: "
	for _, n := range e.view.Nodes {
		if n.Master {
			return start + "no master leads, or none that will have this node. A majority of the masters must be running; the node's log has the cause"
		}
	}
	return start + "no master leads, since none is among the live nodes. Start the masters, or check the network"
}

// outcome is what a function returned.
type outcome[T any] struct {
	value T
	err   error
}

// inBackground runs work that may never return, such as a call to a node that hangs.
func inBackground[T any](work func() (T, error)) <-chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() {
		value, err := work()
		done <- outcome[T]{value, err}
	}()
	return done
}

// unlessNoMaster makes a call for which the node behind path needs its master. With no
// master, the call would wait for the node's whole --timeout, so this fails with a
// *noMasterError after electionTime.
func unlessNoMaster[T any](path string, call func() (T, error)) (none T, _ error) {
	var answer <-chan outcome[T]
	for began := time.Now(); ; {
		switch view, masterless, err := control.WithoutMaster(path); {
		case err != nil:
			return none, err
		case masterless && time.Since(began) >= electionTime:
			return none, &noMasterError{view}
		case !masterless && answer == nil: // not before: this process cannot exit while its node has the call
			answer = inBackground(call)
		}
		select {
		case got := <-answer:
			return got.value, explainNoMaster(path, got.err)
		case <-time.After(masterPoll):
		}
	}
}

// explainNoMaster turns a call's error into a *noMasterError, if the node has no master.
func explainNoMaster(path string, err error) error {
	if err != nil {
		if view, masterless, _ := control.WithoutMaster(path); masterless {
			return &noMasterError{view}
		}
	}
	return err
}
