package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
)

const launcherVariable = "_FAULTS_LAUNCHER"

// launcher runs commands from a second process. A child of the first would
// inherit the clients' open files: its exec would flush them, and hang with them.
type launcher struct{ client *rpc.Client }

type pipes struct {
	io.Reader
	io.WriteCloser
}

func startLauncher() (launcher, error) {
	p, err := startChild(thisProgram(launcherVariable))
	if err != nil {
		return launcher{}, err
	}
	return launcher{rpc.NewClient(p)}, nil
}

// thisProgram is a command to run this program in the role that a variable selects.
func thisProgram(variable string, args ...string) *exec.Cmd {
	child := exec.Command("/proc/self/exe", args...)
	child.Env = append(os.Environ(), variable+"=1")
	return child
}

// startChild starts a process that lasts as long as the run, before any client has a file open.
func startChild(child *exec.Cmd) (pipes, error) {
	child.Stderr = os.Stderr
	in, inErr := child.StdinPipe()
	out, outErr := child.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return pipes{}, err
	}
	return pipes{out, in}, child.Start()
}

// output runs a command, and returns what it prints.
func (l launcher) output(command ...string) ([]byte, error) {
	output := new([]byte)
	err := bounded(strings.Join(command, " "), patience, func() error { return l.client.Call("Launches.Run", command, output) })
	if err != nil {
		return nil, err
	}
	return *output, nil
}

func (l launcher) run(command ...string) error {
	_, err := l.output(command...)
	return err
}

// Launches is the second process's side, which net/rpc wants exported.
type Launches struct{}

// Run runs a command to its end.
func (Launches) Run(command []string, output *[]byte) (err error) {
	var complaint bytes.Buffer
	child := exec.Command(command[0], command[1:]...)
	child.Stderr = &complaint
	if *output, err = child.Output(); err != nil {
		return fmt.Errorf("%s: %w\n%s%s", strings.Join(command, " "), err, *output, &complaint)
	}
	return nil
}

func serveLaunches() {
	if err := rpc.Register(Launches{}); err != nil {
		panic(err)
	}
	rpc.ServeConn(pipes{os.Stdin, os.Stdout})
}
