package mount

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/fs/device"
)

// attach mounts a filesystem that nobody serves yet, and returns the descriptor of its device.
func attach(dir string, o Options) (fd int, _ error) {
	fd, refusal := attachDirectly(dir, o)
	if refusal == nil {
		return fd, nil
	}
	fd, err := attachByHelper(dir, o)
	if err != nil {
		return 0, fmt.Errorf("%w; %w", refusal, err)
	}
	return fd, nil
}

func (o Options) source() string { return cmp.Or(o.Source, fsName) }

// forKernel returns the options that mount(2) and the helper both take as text.
func (o Options) forKernel() string {
	options := fmt.Sprintf("default_permissions,max_read=%d", device.MaxData)
	if o.AllowOther || os.Geteuid() == 0 {
		options += ",allow_other"
	}
	return options
}

func attachDirectly(dir string, o Options) (fd int, err error) {
	if fd, err = unix.Open(devicePath, unix.O_RDWR|unix.O_CLOEXEC, 0); err != nil {
		return 0, &os.PathError{Op: "open", Path: devicePath, Err: err}
	}
	flags := uintptr(unix.MS_NOSUID | unix.MS_NODEV)
	if o.NoExec {
		flags |= unix.MS_NOEXEC
	}
	options := fmt.Sprintf("fd=%d,rootmode=%o,user_id=%d,group_id=%d,%s", fd, unix.S_IFDIR, os.Geteuid(), os.Getegid(), o.forKernel())
	if err := unix.Mount(o.source(), dir, fsType, flags, options); err != nil {
		_ = unix.Close(fd)
		return 0, os.NewSyscallError("mount", err)
	}
	return fd, nil
}

// helper returns a command for the setuid program that mounts and unmounts for a user.
// mount(8) runs a node with no PATH.
func helper(args ...string) *exec.Cmd {
	for _, name := range []string{"fusermount3", "/bin/fusermount3", "fusermount"} {
		if path, err := exec.LookPath(name); err == nil {
			return exec.Command(path, args...)
		}
	}
	return exec.Command("fusermount3", args...) // which fails, and says what is missing
}

func runHelper(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("fusermount3: %w: %s", err, strings.TrimSpace(string(output)))
	}
	return nil
}

// attachByHelper gives the helper a socket, over which that sends the descriptor before it exits.
func attachByHelper(dir string, o Options) (fd int, _ error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socketpair", err)
	}
	defer func() { _ = unix.Close(ends[0]) }()
	theirs := os.NewFile(uintptr(ends[1]), "socket")
	defer theirs.Close()

	source := strings.NewReplacer(`\`, `\\`, `,`, `\,`).Replace(o.source())
	options := fmt.Sprintf("nosuid,nodev,subtype=%s,fsname=%s,%s", fsName, source, o.forKernel())
	if o.NoExec {
		options += ",noexec"
	}
	cmd := helper("-o", options, "--", dir)
	cmd.Env, cmd.ExtraFiles = []string{"_FUSE_COMMFD=3"}, []*os.File{theirs}
	if err := runHelper(cmd); err != nil {
		return 0, err
	}
	return receiveDescriptor(ends[0])
}

func receiveDescriptor(socket int) (fd int, _ error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, n, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if err == nil {
		if messages, _ := unix.ParseSocketControlMessage(control[:n]); len(messages) == 1 {
			if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
				return fds[0], nil
			}
		}
	}
	return 0, errors.Join(errors.New("fusermount3 has sent no descriptor"), err)
}
