package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/node"
)

const (
	// patience bounds every wait.
	patience = 2 * time.Minute
	poll     = 5 * time.Millisecond
	// memoryBudget has room for a page of each block, so that none is evicted.
	memoryBudget = 16 << 30
)

// site is where a node keeps its state and has its mount, and how it finds its cluster.
type site struct {
	dir, secret  string
	listen, join string
}

func (s site) mount() string { return filepath.Join(s.dir, "mount") }
func (s site) state() string { return filepath.Join(s.dir, "state") }

// config is for running a founder inside this program.
func (s site) config() node.Config {
	return node.Config{
		StateDir: s.state(), SecretFile: s.secret, Listen: s.listen, Name: filepath.Base(s.dir), Host: "here",
		Memory: memoryBudget, Timeout: patience, Log: slog.New(slog.DiscardHandler),
	}
}

// founder returns the site of a cluster's first node.
func founder(dir string, port int) site {
	return site{dir: dir, secret: dir + ".secret", listen: fmt.Sprint("127.0.0.1:", port)}
}

// process is a running node.
type process struct {
	site
	blockfs string
	cmd     *exec.Cmd
	ended   chan struct{}
}

// start returns once the node's mount is there.
func (o *options) start(s site) (*process, error) {
	if err := os.MkdirAll(s.mount(), 0o700); err != nil {
		return nil, err
	}
	args := []string{
		"mount", s.mount(), "--foreground", "--name", filepath.Base(s.dir), "--state-dir", s.state(),
		"--secret-file", s.secret, "--memory", fmt.Sprint(int64(memoryBudget)), "--listen", cmp.Or(s.listen, "127.0.0.1:0"),
	}
	if s.join != "" {
		args = append(args, "--join", s.join)
	}
	return o.launch(s, exec.Command(o.Blockfs, args...), func() bool {
		// Only the kernel's own attributes, so that the node is asked nothing.
		var st unix.Statx_t
		return unix.Statx(unix.AT_FDCWD, s.mount(), unix.AT_STATX_DONT_SYNC, 0, &st) == nil && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0
	})
}

func (o *options) launch(s site, cmd *exec.Cmd, ready func() bool) (*process, error) {
	log, err := os.Create(s.dir + ".log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{s, o.Blockfs, cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // its log says more
		close(p.ended)
	}()
	for deadline := time.After(patience); !ready(); {
		select {
		case <-time.After(poll):
			continue
		case <-p.ended:
		case <-deadline:
			p.kill()
		}
		said, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("the node in %s did not start: %s", s.dir, said)
	}
	return p, nil
}

// stop ends the node cleanly.
func (p *process) stop() {
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	<-p.ended
}

// kill ends the node as a crash would.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.ended
	_ = unix.Unmount(p.mount(), unix.MNT_DETACH) // it may have no mount
}

func (p *process) status() (status master.Status, err error) {
	out, err := exec.Command(p.blockfs, "status", "--json", p.mount()).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return status, fmt.Errorf("status: %s", exit.Stderr)
	} else if err != nil {
		return status, err
	}
	err = json.Unmarshal(out, &status)
	return status, err
}

// rss returns the bytes that the process has in memory.
func (p *process) rss() (int, error) {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var size, resident int
	_, err = fmt.Sscan(string(text), &size, &resident)
	return resident * os.Getpagesize(), err
}

// cpuShares returns the part of a core that each of some processes uses during work.
func cpuShares(pids []int, work func() error) ([]float64, error) {
	shares := make([]float64, len(pids))
	add := func(sign float64) error {
		for i, pid := range pids {
			const scheduled = 2 // the kind of clock that clock_getcpuclockid(3) gives
			var used unix.Timespec
			if err := unix.ClockGettime(int32(^pid<<3|scheduled), &used); err != nil {
				return fmt.Errorf("the CPU time of process %d: %w", pid, err)
			}
			shares[i] += sign * float64(used.Nano())
		}
		return nil
	}
	began := time.Now()
	err := errors.Join(add(-1), work(), add(+1))
	took := float64(time.Since(began))
	for i := range shares {
		shares[i] /= took
	}
	return shares, err
}
