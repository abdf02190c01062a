package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sys/unix"
)

// A node in the background is a second run of this program. Until it is ready, its
// standard error is a pipe to the first run. It then writes readyMark, and closes the
// pipe.
const (
	daemonVariable = "_BLOCKFS_DAEMON"
	readyMark      = "\x00"
)

func isDaemon() bool { return os.Getenv(daemonVariable) != "" }

// startDaemon starts a node in the background, and returns once it is ready. If the node
// fails and has printed why, this process exits.
func startDaemon() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// A descriptor that the node inherited would hold its caller's pipe, lock or draft open.
	if err := unix.CloseRange(3, ^uint(0)>>32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return fmt.Errorf("blockfs needs Linux 5.11 or later: close_range: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	daemon := exec.CommandContext(ctx, self, os.Args[1:]...)
	daemon.Cancel = func() error { return daemon.Process.Signal(syscall.SIGTERM) }
	daemon.Env = append(os.Environ(), daemonVariable+"=1")
	return deferSignals(func() error { return awaitDaemon(daemon) }, stop)
}

func awaitDaemon(daemon *exec.Cmd) error {
	stderr, err := daemon.StderrPipe()
	if err != nil {
		return err
	}
	if err := daemon.Start(); err != nil {
		return err
	}
	printedError, ready := relay(stderr)
	if ready {
		return nil
	}
	_ = daemon.Wait()
	if printedError { // ProcessState says how
		os.Exit(1) // it has printedError why
	}
	return fmt.Errorf("the node stopped before it was ready: %s", daemon.ProcessState)
}

// relay copies a starting node's standard error to this process's. It reports whether the
// node printed an error, and whether it became ready.
func relay(stderr io.Reader) (printedError, ready bool) {
	for lines := bufio.NewReader(stderr); ; {
		line, err := lines.ReadString('\n')
		line, ready = strings.CutSuffix(line, readyMark)
		fmt.Fprint(os.Stderr, line)
		printedError = printedError || strings.HasPrefix(line, "blockfs: error") || strings.HasPrefix(line, "panic")
		if err != nil {
			return printedError, ready
		}
	}
}

// reportReady tells startDaemon, or systemd, that the node is ready.
func reportReady(stateDir string) error {
	if isDaemon() {
		return detach(stateDir)
	}
	if _, err := systemd.SdNotify(false, systemd.SdNotifyReady); err != nil {
		return fmt.Errorf("tell systemd that the node is ready: %w", err)
	}
	return nil
}

// detach tells startDaemon that the node is ready, and logs to a file from then on.
func detach(stateDir string) error {
	// The node stays in its caller's process group until now, because an automount point
	// blocks every process outside the group that is mounting it.
	if _, err := unix.Setsid(); err != nil {
		return os.NewSyscallError("setsid", err)
	}
	log, err := os.OpenFile(filepath.Join(stateDir, logName), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	caller, err := unix.Dup(unix.Stderr)
	if err != nil {
		return err
	}
	if err := errors.Join(os.Chdir("/"), unix.Dup3(int(log.Fd()), unix.Stderr, 0)); err != nil {
		return err
	}
	stderrLog.setPath(log.Name())
	_, err = unix.Write(caller, []byte(readyMark))
	return errors.Join(err, unix.Close(caller))
}
