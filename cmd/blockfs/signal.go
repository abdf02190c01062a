package main

import (
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
)

// fatalSignals are those that this process can die of. Go would answer others with a
// stack trace, or not at all.
var fatalSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM}

// catch returns a channel of the wanted signals. It leaves alone a signal that is being
// ignored, as under nohup.
func catch(wanted []os.Signal) chan os.Signal {
	signals := make(chan os.Signal, len(wanted))
	signal.Notify(signals, slices.DeleteFunc(slices.Clone(wanted), signal.Ignored)...)
	return signals
}

// dieOf ends this process by a signal that nothing catches, which tells a shell
// to stop its script too.
func dieOf(fatal syscall.Signal) {
	runtime.LockOSThread()
	_ = syscall.Tgkill(os.Getpid(), syscall.Gettid(), fatal)
}

// deferSignals runs work. If a fatal signal comes, it calls cancel, and the process dies
// of that signal once work has returned. A second signal kills it at once.
func deferSignals(work func() error, cancel func()) error {
	signals := catch(fatalSignals)
	received := make(chan os.Signal, 1)
	go func() {
		defer close(received)
		if first, ok := <-signals; ok {
			signal.Stop(signals)
			cancel()
			received <- first
		}
	}()
	err := work()
	signal.Stop(signals)
	close(signals)
	if first, ok := <-received; ok {
		dieOf(first.(syscall.Signal))
	}
	return err
}

// uninterrupted runs brief work that would leave something behind if a signal cut it
// short.
func uninterrupted(work func() error) error { return deferSignals(work, func() {}) }
