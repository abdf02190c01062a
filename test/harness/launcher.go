package harness

import (
	"net/rpc"
	"os"
	"strings"
	"time"
)

const launcherVariable = "_BLOCKFS_TEST_LAUNCHER"

// Launcher runs commands from a helper process, for a program that has files open
// on a mount. A child of that program would inherit the files, and close them
// at its exec. That would flush them, and hang if their node does.
//
// A program that uses a Launcher must call ServeLauncher at the start of main.
type Launcher struct {
	client  *rpc.Client
	timeout time.Duration
}

// StartLauncher starts the helper process. The timeout is for each command.
func StartLauncher(timeout time.Duration) (*Launcher, error) {
	pipes, err := StartHelper(Self(launcherVariable))
	if err != nil {
		return nil, err
	}
	return &Launcher{rpc.NewClient(pipes), timeout}, nil
}

// Output is the function Output, called in the helper process.
func (l *Launcher) Output(line ...string) ([]byte, error) {
	stdout := new([]byte)
	err := Within(l.timeout, strings.Join(line, " "), func() error { return l.client.Call("Launcher.Output", line, stdout) })
	if err != nil {
		return nil, err
	}
	return *stdout, nil
}

// Run is Output for a command whose output does not matter.
func (l *Launcher) Run(line ...string) error {
	_, err := l.Output(line...)
	return err
}

// ServeLauncher returns at once, unless this process is a Launcher's helper.
// Then it runs commands until its parent ends, and exits.
func ServeLauncher() {
	if os.Getenv(launcherVariable) == "" {
		return
	}
	if err := rpc.RegisterName("Launcher", launcherService{}); err != nil {
		panic(err)
	}
	rpc.ServeConn(Pipes{os.Stdin, os.Stdout})
	os.Exit(0)
}

type launcherService struct{}

func (launcherService) Output(line []string, stdout *[]byte) (err error) {
	*stdout, err = Output(line...)
	return err
}
