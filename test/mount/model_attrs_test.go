//go:build mount

package mount

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// The model sets only times before lastSetTime, so any later one must have come from the clock.
const lastSetTime = 1_000_000_000

var (
	xattrNames = []string{"user.a", "user.b", "user.long.name"}
	diskLevels = []string{"DISK_ONLY", "MEMORY_AND_DISK", "MEMORY_AND_DISK_SER"}
)

// attributes are the parts of a stat on which two filesystems can agree.
type attributes struct {
	Mode     string
	UID, GID uint32
	Links    uint64
	Size     int64
	Modified string
}

func attributesOf(st *unix.Stat_t) attributes {
	a := attributes{Mode: fmt.Sprintf("%#o", st.Mode), UID: st.Uid, GID: st.Gid, Links: uint64(st.Nlink), Modified: "lately"} //nolint:unconvert // narrower on arm64
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		a.Size = st.Size
	}
	if st.Mtim.Sec < lastSetTime {
		a.Modified = time.Unix(st.Mtim.Unix()).UTC().Format(time.RFC3339Nano)
	}
	return a
}

func lstat(path string) (attributes, error) {
	var st unix.Stat_t
	err := unix.Lstat(path, &st)
	return attributesOf(&st), err
}

func fstat(fd int) (attributes, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return attributesOf(&st), err
}

func (m *model) stat() {
	name := m.likelyEntry()
	if n, ok := m.route(name); ok {
		compareAt(m, n, name, "lstat", lstat)
	}
}

func (m *model) chmod() {
	mode := m.mode()
	m.changeAt(m.anyNode(), m.likelyEntry(), fmt.Sprintf("chmod %#o", mode), func(path string) error { return unix.Chmod(path, mode) })
}

// chown gets EINVAL on both sides for an id that a user namespace does not map.
func (m *model) chown() {
	uid, gid := pick(m.random, -1, 0, 0, 1000), pick(m.random, -1, 0, 0, 2000)
	m.changeAt(m.anyNode(), m.likelyEntry(), fmt.Sprintf("lchown %d:%d", uid, gid), func(path string) error { return unix.Lchown(path, uid, gid) })
}

func (m *model) utimes() {
	name, when := m.likelyEntry(), unix.NsecToTimespec(m.Int64N(lastSetTime*1e9))
	if n, ok := m.route(name); ok {
		m.changeAt(n, name, fmt.Sprintf("utimes %d", when.Sec), func(path string) error {
			return unix.UtimesNanoAt(unix.AT_FDCWD, path, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
		})
	}
}

func (m *model) setXattr() {
	attr, value := pick(m.random, xattrNames...), m.bytes(m.IntN(12))
	flags := pick(m.random, 0, 0, unix.XATTR_CREATE, unix.XATTR_REPLACE)
	m.changeAt(m.anyNode(), m.likelyEntry(), fmt.Sprintf("set %s=%x, flags %d", attr, value, flags), func(path string) error {
		return unix.Lsetxattr(path, attr, value, flags)
	})
}

func (m *model) removeXattr() {
	name, attr := m.likelyEntry(), pick(m.random, levelAttr, pick(m.random, xattrNames...))
	if n, ok := m.route(name); ok {
		m.changeAt(n, name, "remove "+attr, func(path string) error { return unix.Lremovexattr(path, attr) })
	}
}

func (m *model) readXattrs() {
	name := m.likelyEntry()
	if n, ok := m.route(name); ok {
		compareAt(m, n, name, "xattrs", xattrs)
	}
}

// xattrs returns the user attributes that are listed, with their values.
func xattrs(path string) (string, error) {
	buffer := make([]byte, 1024)
	size, err := unix.Llistxattr(path, buffer)
	if err != nil {
		return "", err
	}
	var pairs []string
	for attr := range strings.SplitSeq(string(buffer[:size]), "\x00") {
		if !strings.HasPrefix(attr, "user.") {
			continue
		}
		if size, err = unix.Lgetxattr(path, attr, buffer); err != nil {
			return "", err
		}
		pairs = append(pairs, fmt.Sprintf("%s=%q", attr, buffer[:size]))
	}
	slices.Sort(pairs)
	return strings.Join(pairs, " "), nil
}

// setLevel sets a level, which to the local directory is an extended attribute like any other. On
// the mount, a stored block must have its replicas by the time that the call returns.
func (m *model) setLevel() {
	name, copies := m.likelyEntry(), 1+m.IntN(len(m.nodes))
	level := pick(m.random, diskLevels...) + []string{1: "", 2: "_2", 3: "_3"}[copies]
	n, ok := m.route(name)
	if !ok || !m.changeAt(n, name, "set level "+level, func(path string) error { return unix.Lsetxattr(path, levelAttr, []byte(level), 0) }) {
		return
	}
	if st, found := m.identify(name); found && st.Mode&unix.S_IFMT == unix.S_IFREG && st.Size > 0 && m.writerOf(st.Ino) == nil {
		locations := make([]byte, 1024)
		size, err := unix.Getxattr(m.anyNode().Path(name), "user.blockfs.locations", locations)
		require.NoError(m.t, err)
		require.GreaterOrEqual(m.t, strings.Count(string(locations[:size]), "replica"), copies, "%s", locations[:size])
	}
}
