package cluster

import (
	"os"
	"regexp"
	"slices"
	"strings"
)

const (
	// startMarker is the line before each run in the log of a node in the foreground.
	startMarker  = "-- start"
	excerptLines = 12
)

var (
	crashLine = regexp.MustCompile(`(?m)^(panic|fatal error|unexpected fault).*$`)
	errorLine = regexp.MustCompile(`(?m)^.*(DATA RACE|panic|fatal error|unexpected fault|ERROR|blockfs: error).*$`)
)

// Log is what a node has logged, in all its runs.
type Log string

// Log reads the node's log. If it cannot, the result is a line of error that says why.
func (n *Node) Log() Log {
	text, err := os.ReadFile(n.LogFile)
	if err != nil {
		return Log("ERROR " + err.Error() + "\n")
	}
	return Log(text)
}

// IsEmpty reports whether the node has logged nothing.
func (l Log) IsEmpty() bool { return strings.ReplaceAll(string(l), startMarker+"\n", "") == "" }

// Crashes returns the lines with which the Go runtime reports a crash.
func (l Log) Crashes() []string { return crashLine.FindAllString(string(l), -1) }

// Errors returns the lines that a node without faults never logs: crashes, data races and errors.
func (l Log) Errors() []string { return errorLine.FindAllString(string(l), -1) }

// Head returns the start of the log, up to a number of bytes.
func (l Log) Head(size int) string { return string(l[:min(len(l), size)]) }

// Excerpt returns a few lines: the start of the first crash, or else the end of the log.
func (l Log) Excerpt() string {
	lines := slices.Collect(strings.Lines(string(l)))
	first := slices.IndexFunc(lines, crashLine.MatchString)
	if first < 0 {
		first = max(len(lines)-excerptLines, 0)
	}
	return strings.Join(lines[first:min(first+excerptLines, len(lines))], "")
}
