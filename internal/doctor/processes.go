package doctor

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/mount"
)

const (
	processesCheck check = "processes"
	killedCheck    check = "killed puts"

	// hostPIDNamespace has the kernel's fixed PROC_PID_INIT_INO.
	hostPIDNamespace = "pid:[4026531836]"
	workarounds      = "; or have such writers use blockfs compute, or write another name and rename it"
)

// visibility is what a node can learn of the processes that write to its mount. It needs
// to see how a writer ends, to tell a finished put from one that was cut short.
type visibility struct {
	hostNamespace bool // it is in the host's PID namespace
	foreignProc   bool // its /proc numbers processes as another namespace does
	hidden        bool // hidepid keeps other users' processes from it
	mayTrace      bool // it has CAP_SYS_PTRACE
	private       bool // only its own user can use its mount
	exitInPidfd   bool // the kernel gives a process's exit status to whoever has a pidfd
}

// checkProcesses looks at the node if it is running, and else at this process.
func (t Target) checkProcesses() []Finding {
	process := "self"
	if occupant, found := mount.FindRunningNode(t.Node.StateDir); found && occupant.PID != 0 {
		process = strconv.Itoa(occupant.PID)
	}
	v, err := visibilityOf("/proc/" + process + "/")
	if err != nil {
		return []Finding{processesCheck.warn(fmt.Sprintf("cannot tell which processes the node sees: %v", err), "mount /proc, and run doctor as the node's user")}
	}
	return []Finding{v.checkSeen(), v.checkKilled()}
}

func (v visibility) checkSeen() Finding {
	const refused = ", and refuses their puts of BlockIds such as rdd_3_7"
	switch {
	case v.foreignProc:
		return processesCheck.warn("/proc is that of another PID namespace, so the node cannot tell which processes write"+refused,
			"mount a /proc of the node's own PID namespace"+workarounds)
	case v.hidden && !v.private:
		return processesCheck.warn("/proc is mounted with hidepid, so the node cannot see other users' processes"+refused,
			"give the node CAP_SYS_PTRACE, or mount /proc without hidepid"+workarounds)
	case !v.hostNamespace:
		return processesCheck.warn("the node is not in the host's PID namespace, so it cannot see processes outside its own"+refused,
			"if they are to write, run the node in the host's PID namespace (docker run --pid host)"+workarounds)
	}
	return processesCheck.ok("the node can see every process that can write to its mount")
}

func (v visibility) checkKilled() Finding {
	switch {
	case v.mayTrace || v.private:
		return killedCheck.ok("the node can read how a writer ended, and abandons the put of one that is killed or exits with a status over 128")
	case v.exitInPidfd:
		return killedCheck.ok("without CAP_SYS_PTRACE, the node still sees that a writer was killed, and gets its exit status from a pidfd")
	}
	return killedCheck.warn("without CAP_SYS_PTRACE, the node sees that another user's writer was killed, but on this kernel not that one exits "+
		"with a status over 128, as a JVM does at SIGTERM: that put is published as far as it got",
		"give the node CAP_SYS_PTRACE (docker run --cap-add SYS_PTRACE), or use Linux 6.15 or later")
}

// visibilityOf inspects the process with the given directory in /proc.
func visibilityOf(dir string) (v visibility, err error) {
	namespace, err := os.Readlink(dir + "ns/pid")
	if err != nil {
		return v, err
	}
	status, err := os.ReadFile(dir + "status")
	if err != nil {
		return v, err
	}
	table, err := os.ReadFile(dir + "mountinfo")
	if err != nil {
		return v, err
	}
	procs, err := mountinfo.GetMountsFromReader(bytes.NewReader(table), func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != "/proc", false })
	if err != nil {
		return v, err
	}
	field := func(name string) []string {
		_, rest, _ := strings.Cut(string(status), "\n"+name+":")
		line, _, _ := strings.Cut(rest, "\n")
		return strings.Fields(line)
	}
	capabilities, _ := strconv.ParseUint(strings.Join(field("CapEff"), ""), 16, 64) // none, if there is no such line
	v.mayTrace = capabilities&(1<<unix.CAP_SYS_PTRACE) != 0
	v.private = !slices.Contains(field("Uid"), "0")
	v.hostNamespace = namespace == hostPIDNamespace
	// Process 1 of a /proc is in the PID namespace that the /proc belongs to. If it cannot
	// be inspected, that is assumed to be the node's namespace.
	if first, err := os.Readlink(dir + "root/proc/1/ns/pid"); err == nil {
		v.foreignProc = first != namespace
	}
	if len(procs) > 0 && !v.mayTrace {
		v.hidden = hidesFrom(procs[len(procs)-1].VFSOptions, append(field("Gid"), field("Groups")...))
	}
	var system unix.Utsname
	if err := unix.Uname(&system); err != nil {
		return v, os.NewSyscallError("uname", err)
	}
	v.exitInPidfd = hasPidfdExit(unix.ByteSliceToString(system.Release[:]))
	return v, nil
}

// hidesFrom reports whether a /proc with some options hides other users' processes
// from one that is in some groups and may not trace them: see proc(5).
func hidesFrom(options string, groups []string) bool {
	values := map[string]string{"gid": "0"}
	for option := range strings.SplitSeq(options, ",") {
		key, value, _ := strings.Cut(option, "=")
		values[key] = value
	}
	mode, set := values["hidepid"]
	return set && (mode == "ptraceable" || !slices.Contains(groups, values["gid"]))
}

// hasPidfdExit reports whether a kernel has PIDFD_INFO_EXIT.
func hasPidfdExit(release string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor) // what cannot be read counts as old
	return slices.Compare([]int{major, minor}, []int{6, 15}) >= 0
}
