package mount

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

const (
	// recordName is a file in the state directory, with the device number of the node's
	// mount. It counts only while the node holds a POSIX lock on it.
	recordName = "mounted"
	// maxMountsNamed bounds the mounts in one message.
	maxMountsNamed = 5
)

// Record lets FindRunningNode find this process and its mount, until remove is called.
// That must be called even after an error.
func (m *Mount) Record(stateDir string) (remove func(), err error) {
	file, err := os.OpenFile(filepath.Join(stateDir, recordName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return func() {}, err
	}
	remove = func() {
		_ = os.Remove(file.Name()) // a record that stays is ignored, since nobody has it locked
		file.Close()
	}
	if _, err := fmt.Fprintln(file, m.id.device); err != nil {
		return remove, err
	}
	return remove, unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
}

// RunningNode is the process that is using a state directory, and has a mount.
type RunningNode struct {
	PID    int // 0 if it is outside this PID namespace
	device uint64
}

// FindRunningNode reads what Record has left. The node itself must not call it, since
// to close the record would release the node's own lock.
func FindRunningNode(stateDir string) (n RunningNode, found bool) {
	file, err := os.Open(filepath.Join(stateDir, recordName))
	if err != nil {
		return n, false
	}
	defer file.Close()
	lock := unix.Flock_t{Type: unix.F_RDLCK}
	if err := unix.FcntlFlock(file.Fd(), unix.F_GETLK, &lock); err != nil || lock.Type == unix.F_UNLCK {
		return n, false
	}
	n.PID = int(lock.Pid)
	_, err = fmt.Fscan(file, &n.device)
	return n, err == nil
}

// Explain says what keeps the node running, and how to end that. Like any filesystem,
// a node serves until its last mount, in any namespace, and its last open file have gone.
func (n RunningNode) Explain() (cause, remedy string) {
	node, stop := "the node", "stop the node with SIGTERM"
	if n.PID != 0 {
		node, stop = fmt.Sprintf("the node (process %d)", n.PID), fmt.Sprintf("stop the node with `kill %d`", n.PID)
	}
	mounts := n.mounts()
	if len(mounts) == 0 {
		return node + " has been unmounted, but is still stopping, or a process still has a file or its working directory in the mount, " +
			"or a container that cannot be seen from here has a copy of it", "wait for that to end, or " + stop
	}
	var places, commands []string
	for _, m := range mounts[:min(len(mounts), maxMountsNamed)] {
		places, commands = append(places, m.String()), append(commands, "`"+m.unmountCommand()+"`")
	}
	if more := len(mounts) - len(places); more > 0 {
		places = append(places, fmt.Sprintf("in %d more places", more))
	}
	return node + " runs for as long as it is mounted anywhere, and is still mounted " + strings.Join(places, ", and "),
		"run " + strings.Join(commands, " and ") + ", or " + stop
}

// foundMount is a mount of a node, in some mount namespace.
type foundMount struct {
	path    string // as the process sees it
	pid     int    // the first process in that namespace, or 0 for this one's own
	command string
}

func (m foundMount) String() string {
	if m.pid == 0 {
		return fmt.Sprintf("on %q", m.path)
	}
	return fmt.Sprintf("on %q in the container or mount namespace of process %d (%q)", m.path, m.pid, m.command)
}

func (m foundMount) unmountCommand() string {
	if m.pid == 0 {
		return fmt.Sprintf("umount %q", m.path)
	}
	return fmt.Sprintf("umount --namespace %d %q", m.pid, m.path)
}

// mounts looks in the mount table of every process that /proc shows.
func (n RunningNode) mounts() (found []foundMount) {
	seenMounts, seenNamespaces := map[int]bool{}, map[string]bool{}
	for _, pid := range append([]int{0}, processIDs()...) {
		dir := "/proc/self/"
		if pid != 0 {
			dir = fmt.Sprintf("/proc/%d/", pid)
		}
		namespace, err := os.Readlink(dir + "ns/mnt") // reading this needs more rights than reading the table
		if err == nil && seenNamespaces[namespace] {
			continue
		}
		seenNamespaces[namespace] = true
		for _, entry := range n.mountsIn(dir + "mountinfo") {
			if !seenMounts[entry.ID] {
				command, _ := os.ReadFile(dir + "comm") // the process may have ended
				found = append(found, foundMount{entry.Mountpoint, pid, strings.TrimSpace(string(command))})
			}
			seenMounts[entry.ID] = true
		}
	}
	return found
}

// mountsIn returns nothing for a table that cannot be read, as when its process has ended.
func (n RunningNode) mountsIn(table string) []*mountinfo.Info {
	file, err := os.Open(table)
	if err != nil {
		return nil
	}
	defer file.Close()
	entries, _ := mountinfo.GetMountsFromReader(file, func(entry *mountinfo.Info) (skip, stop bool) {
		return !isBlockfsOn(n.device, entry), false
	})
	return entries
}

// processIDs lists the processes that /proc shows, in order.
func processIDs() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}
