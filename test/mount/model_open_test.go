//go:build mount

package mount

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
)

// openFile is one open, made in the local directory and in a mount.
type openFile struct {
	node           *cluster.Node
	label          string
	local, mounted int    // descriptors
	ino            uint64 // of the local file
	flags          int
	regular        bool
	put            bool    // it was atomic when opened
	version        content // what a reader in model.readers opened
	draft          *draft  // set for a writer in model.writers
}

// identify stats the local file that a name leads to.
func (m *model) identify(name string) (st unix.Stat_t, found bool) {
	err := unix.Stat(m.path(name), &st)
	return st, err == nil
}

// isAtomic reports whether a write of the file that a name leads to is a put.
func (m *model) isAtomic(name string) bool {
	if st, found := m.identify(name); found {
		if kept, ok := m.keptKinds[st.Ino]; ok {
			return kept
		}
	}
	resolved, err := filepath.EvalSymlinks(m.path(name))
	return err == nil && isBlockID(resolved)
}

func (m *model) writerOf(ino uint64) *openFile {
	if i := slices.IndexFunc(m.writers, func(f *openFile) bool { return f.ino == ino }); i >= 0 {
		return m.writers[i]
	}
	return nil
}

func (m *model) writerAt(name string) *openFile {
	st, _ := m.identify(name)
	return m.writerOf(st.Ino)
}

// route picks a node on which a name behaves as on a local disk. While an ordinary file is being
// written, only the writer's node does. While a put is under way, no node does.
func (m *model) route(name string) (*cluster.Node, bool) {
	if writer := m.writerAt(name); writer != nil {
		return writer.node, !writer.put && !m.isAtomic(name)
	}
	return m.anyNode(), true
}

// open returns nil if the open fails on both sides, or if route finds no node for it.
func (m *model) open(name string, flags int) *openFile {
	if n, ok := m.route(name); ok {
		return m.openOn(n, name, flags)
	}
	return nil
}

func (m *model) openOn(n *cluster.Node, name string, flags int) *openFile {
	f, mode := &openFile{node: n, flags: flags, label: fmt.Sprintf("#%d(%s)", len(m.history), name)}, m.mode()
	var localErr, mountedErr error
	f.local, localErr = unix.Open(m.path(name), flags|unix.O_CLOEXEC, mode)
	f.mounted, mountedErr = unix.Open(n.Path(name), flags|unix.O_CLOEXEC, mode)
	m.opened[f] = struct{}{}
	what := fmt.Sprintf("%s: open %s %#o", name, describeFlags(flags), mode)
	if !expect(m, n, what, outcomeOf(done{}, localErr), outcomeOf(done{}, mountedErr)) {
		delete(m.opened, f)
		return nil
	}
	st, _ := m.identify(name)
	f.ino, f.regular, f.put = st.Ino, st.Mode&unix.S_IFMT == unix.S_IFREG, m.isAtomic(name)
	if flags&unix.O_SYNC != 0 {
		m.noteSync(f)
	}
	return f
}

func (m *model) close(f *openFile) {
	delete(m.opened, f)
	m.change(f, "close", unix.Close)
	if f.flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY {
		m.noteWriterClosed(f.ino, f)
	}
}

var optionalFlags = []struct {
	name          string
	flag, percent int
}{
	{"CREAT", unix.O_CREAT, 50}, {"EXCL", unix.O_EXCL, 10}, {"TRUNC", unix.O_TRUNC, 20}, {"APPEND", unix.O_APPEND, 25},
	{"NOFOLLOW", unix.O_NOFOLLOW, 10}, {"SYNC", unix.O_SYNC, 3}, {"DIRECTORY", unix.O_DIRECTORY, 2},
}

func (m *model) withAnyFlags(flags int) int {
	for _, option := range optionalFlags {
		if m.percent(option.percent) {
			flags |= option.flag
		}
	}
	return flags
}

func describeFlags(flags int) string {
	access := []string{unix.O_RDONLY: "RDONLY", unix.O_WRONLY: "WRONLY", unix.O_RDWR: "RDWR"}
	names := []string{access[flags&unix.O_ACCMODE]}
	for _, option := range optionalFlags {
		if flags&option.flag != 0 {
			names = append(names, option.name)
		}
	}
	return strings.Join(names, "|")
}

func (m *model) openUseClose() {
	access := pick(m.random, unix.O_RDONLY, unix.O_WRONLY, unix.O_RDWR, unix.O_RDWR)
	f := m.open(pick(m.random, m.likelyFile(), m.anyName()), m.withAnyFlags(access))
	if f == nil {
		return
	}
	for uses := m.IntN(5); uses > 0 && f.regular; uses-- {
		m.use(f)
	}
	m.close(f)
}

func (m *model) overwrite() {
	if f := m.open(m.anyName(), unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC); f != nil {
		m.write(f)
		m.close(f)
	}
}

func (m *model) truncate() {
	name, size := m.likelyFile(), m.offset()
	if n, ok := m.route(name); ok {
		m.changeAt(n, name, fmt.Sprint("truncate ", size), func(path string) error { return unix.Truncate(path, size) })
		st, _ := m.identify(name)
		m.noteWriterClosed(st.Ino, nil)
	}
}

func (m *model) readWhole() {
	name := m.likelyFile()
	if n, ok := m.route(name); ok {
		compareAt(m, n, name, "read", readFile)
	}
}

func readFile(path string) (content, error) {
	data, err := os.ReadFile(path)
	return content(data), err
}

// abandonFiles closes what is still open, so that the nodes can be unmounted.
func (m *model) abandonFiles() {
	for f := range m.opened {
		_, _ = unix.Close(f.local), unix.Close(f.mounted)
	}
}
