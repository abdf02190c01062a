package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
)

// relayedSignals are passed on to a child.
var relayedSignals = append([]os.Signal{syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}, fatalSignals...)

// commandLine is the words after --.
type commandLine []string

// run runs the command with this process's standard input and error, and passes signals on
// to it.
func (words commandLine) run(stdout io.Writer) error {
	// The child is killed when the thread that started it ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	child := exec.Command(words[0], words[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}

	signals := catch(relayedSignals)
	defer close(signals)
	defer signal.Stop(signals)
	if err := child.Start(); err != nil {
		return startError{err}
	}
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received) // it may have ended
		}
	}()
	return child.Wait()
}

// startError has the exit status that a shell would give.
type startError struct{ error }

func (e startError) ExitCode() int {
	if errors.Is(e.error, exec.ErrNotFound) || errors.Is(e.error, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// exitAsChild ends this process with a child's exit status or signal, if err is an
// *exec.ExitError.
func exitAsChild(err error) {
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok {
		return
	}
	if err.Error() != exit.Error() {
		fmt.Fprintln(os.Stderr, "blockfs: error:", err)
	}
	status := exit.Sys().(syscall.WaitStatus)
	if !status.Signaled() {
		os.Exit(status.ExitStatus())
	}
	if status.Signal() == syscall.SIGKILL || slices.Contains(fatalSignals, os.Signal(status.Signal())) {
		dieOf(status.Signal())
	}
	os.Exit(128 + int(status.Signal()))
}
