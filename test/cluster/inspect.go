package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/test/harness"
)

// Run runs a blockfs command, and returns its standard output.
func (n *Node) Run(args ...string) ([]byte, error) {
	line := append([]string{n.Program}, args...)
	if n.Launcher != nil {
		return n.Launcher.Output(line...)
	}
	return harness.Output(line...)
}

// Status returns what blockfs status says on the node's mount.
func (n *Node) Status() (status proto.Status, err error) {
	report, err := n.Run("status", "--json", n.Mount)
	if err == nil {
		err = json.Unmarshal(report, &status)
	}
	return status, err
}

// OwnStatus returns the node's entry in a status that it gave. That is the only
// entry whose figures are exact: the others are as old as their last heartbeats.
func (n *Node) OwnStatus(status proto.Status) (proto.NodeStatus, error) {
	i := slices.IndexFunc(status.Nodes, func(s proto.NodeStatus) bool { return s.Name == n.Name })
	if i < 0 {
		return proto.NodeStatus{}, fmt.Errorf("node %v is not in its own status: %+v", n, status)
	}
	return status.Nodes[i], nil
}

// OpenFiles lists what the descriptors of the node's process refer to.
func (n *Node) OpenFiles() ([]string, error) {
	dir := fmt.Sprintf("/proc/%d/fd", n.PID())
	entries, err := os.ReadDir(dir)
	var files []string
	for _, entry := range entries {
		if file, err := os.Readlink(filepath.Join(dir, entry.Name())); err == nil { // or else it has been closed
			files = append(files, file)
		}
	}
	return files, err
}

// ResidentKiB returns the resident set size of the node's process.
func (n *Node) ResidentKiB() (int64, error) { return n.procSize("VmRSS") }

// AnonymousKiB is ResidentKiB without the pages of files, among which are the blocks in memory.
func (n *Node) AnonymousKiB() (int64, error) { return n.procSize("RssAnon") }

func (n *Node) procSize(field string) (kib int64, err error) {
	value, err := n.procStatus(field)
	if err == nil {
		_, err = fmt.Sscan(value, &kib)
	}
	return kib, err
}

// procStatus returns a field of /proc/PID/status.
func (n *Node) procStatus(field string) (string, error) {
	path := fmt.Sprintf("/proc/%d/status", n.PID())
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(text)) {
		if value, found := strings.CutPrefix(line, field+":"); found {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s has no %s", path, field)
}
