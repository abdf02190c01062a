package harness

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
)

// Command is exec.Command for a whole command line. If the program was built with
// the race detector, it is spared the second of sleep that such a program takes to exit.
func Command(line ...string) *exec.Cmd {
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd
}

// Output runs a command to its end, and returns its standard output. If the
// command fails, the error has all that it printed.
func Output(line ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := Command(line...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s%s", strings.Join(line, " "), err, stdout, &stderr)
	}
	return stdout, nil
}

// Self returns a command that runs this program again with an environment variable
// set, by which its main function knows to do some other job.
func Self(variable string, args ...string) *exec.Cmd {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), variable+"=1")
	return cmd
}

// Pipes are the two directions of a connection to another process.
type Pipes struct {
	io.Reader
	io.WriteCloser
}

// StartHelper starts a process that lasts as long as this one, and returns its
// standard output and input. Call it while no file on a mount is open: see Launcher.
func StartHelper(cmd *exec.Cmd) (Pipes, error) {
	cmd.Stderr = os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return Pipes{}, err
	}
	return Pipes{out, in}, cmd.Start()
}
