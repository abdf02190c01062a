//go:build mount

package disk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
)

// levels gives the level of each directory that blocks are put in.
var levels = map[string]struct {
	name     string
	replicas int // on disk
}{
	".": {"MEMORY_AND_DISK", 1}, "one": {"MEMORY_AND_DISK", 1}, "two": {"DISK_ONLY_2", 2}, "packed": {"MEMORY_AND_DISK_SER", 1}, "memory": {"MEMORY_ONLY", 0},
}

const blockSize = 9000 // so that a power cut can tear one

// user makes the calls that programs make, and records what each success guarantees.
type user struct {
	*machine
	expected expectations
	serial   int
	open     []*os.File
	failed   atomic.Bool // the disk has failed a call
	powerCut atomic.Bool // the power has been cut, so a call that succeeds from now on guarantees nothing
}

func isPut(name string) bool { return strings.HasPrefix(path.Base(name), "rdd_") }

// uniqueBytes returns bytes that no other block has.
func (u *user) uniqueBytes(name string, size int) []byte {
	u.serial++
	line := fmt.Appendf(nil, "%s %d\n", name, u.serial)
	return bytes.Repeat(line, size/len(line)+1)[:size]
}

// ok reports whether a call has succeeded in time to guarantee something. It fails the test for an
// error, unless the disk has failed a call.
func (u *user) ok(err error) bool {
	if !u.failed.Load() {
		require.NoError(u.t, err)
	}
	return err == nil && !u.powerCut.Load()
}

// boot starts the nodes that are stopped. The run's one fault may fail one attempt, but not a
// second.
func (u *user) boot() {
	if err := u.start(); err != nil && !u.ok(err) && !u.powerCut.Load() {
		require.NoError(u.t, errors.Join(u.b.Kill(), u.a.Kill(), u.start()))
	}
}

func (u *user) restart() {
	require.NoError(u.t, errors.Join(u.b.Kill(), u.a.Kill()))
	u.closeAll()
	u.boot()
}

func (u *user) makeDirs() {
	for _, dir := range []string{"one", "two", "packed", "memory"} {
		u.ok(os.MkdirAll(u.a.Path(dir), 0o755))
		u.ok(unix.Setxattr(u.a.Path(dir), "user.blockfs.level", []byte(levels[dir].name), 0))
	}
	u.ok(syncPath(u.a.Mount))
}

// openFile is a file that is open for writing.
type openFile struct {
	*user
	name   string
	file   *os.File // nil once anything has failed
	data   []byte   // the bytes that the file should now have
	synced bool     // all of data has been synced
}

// begin opens a file to rewrite it or to append to it. It skips an append unless the file is synced,
// so that its content is known.
func (u *user) begin(n *cluster.Node, name string, flags int) *openFile {
	w := &openFile{user: u, name: name}
	if u.powerCut.Load() {
		return w
	}
	if flags == os.O_APPEND {
		if u.expected[name].replicas == 0 {
			return w
		}
		w.data = u.expected[name].contents[0].data
	}
	u.expected.allow(name)
	file, err := os.OpenFile(n.Path(name), os.O_WRONLY|os.O_CREATE|flags, 0o644)
	if u.ok(err); err == nil {
		w.file, u.open = file, append(u.open, file)
	} else if flags == os.O_TRUNC && !isPut(name) {
		u.expected.allow(name, content{}) // as on a local disk
	}
	return w
}

func (w *openFile) write(size int) *openFile {
	if w.file == nil {
		return w
	}
	added, before := w.uniqueBytes(w.name, size), len(w.data)
	w.data, w.synced = append(w.data[:before:before], added...), false
	w.expected.allow(w.name, exactly(w.data))
	if want := w.expected[w.name]; !isPut(w.name) && before > 0 && !want.lost {
		w.expected.allow(w.name, content{data: w.data, minSize: before, torn: true})
	} else if !isPut(w.name) && want.lost { // a new file comes back with what had reached the disk, but no wrong byte
		w.expected.allow(w.name, content{data: w.data, minSize: before})
	}
	if _, err := w.file.Write(added); !w.ok(err) && err != nil {
		// With passthrough the node cannot know that a write has failed, so even a put may be
		// published short.
		if !isPut(w.name) || harness.Passthrough() {
			w.expected.allow(w.name, content{data: w.data, minSize: before})
		}
		w.close()
	}
	return w
}

// sync tries twice, as some programs do. A put's bytes are guaranteed only once it is also closed.
func (w *openFile) sync() *openFile {
	if w.file == nil {
		return w
	}
	if w.synced = w.ok(w.file.Sync()); !w.synced {
		w.synced = w.ok(w.file.Sync())
	}
	if w.synced && !isPut(w.name) {
		w.expected[w.name] = expectation{contents: []content{exactly(w.data)}}
	}
	return w
}

func (w *openFile) close() {
	if w.file != nil && w.ok(w.file.Close()) && w.synced {
		w.expectSynced(w.name, w.data)
	}
	w.file = nil
}

// expectSynced records that a file must have exactly these bytes, unless its level has no disk.
func (u *user) expectSynced(name string, data []byte) {
	if replicas := levels[path.Dir(name)].replicas; replicas > 0 {
		u.expected[name] = expectation{contents: []content{exactly(data)}, replicas: replicas}
	}
}

func (u *user) put(n *cluster.Node, name string) {
	u.begin(n, name, os.O_TRUNC).write(blockSize).sync().close()
}

func (u *user) putUnsynced(n *cluster.Node, name string, size int) (data []byte) {
	w := u.begin(n, name, os.O_TRUNC).write(size)
	w.close()
	return w.data
}

// reclaim has the new versions of replaced files synced now, and the old ones deleted. A node does
// that before it answers blockfs status.
func (u *user) reclaim(n *cluster.Node) {
	if !u.powerCut.Load() {
		_, err := n.Run("status", n.Mount)
		u.ok(err)
	}
}

// putThenSync syncs a block that has been closed, through another node.
func (u *user) putThenSync(writer, syncer *cluster.Node, name string) {
	w := u.begin(writer, name, os.O_TRUNC).write(blockSize)
	if w.file != nil && u.ok(w.file.Close()) && u.ok(syncPath(syncer.Path(name))) {
		u.expectSynced(name, w.data)
		if want := u.expected[name]; u.failed.Load() {
			want.replicas = 1 // one may have been found corrupt before the sync, and not yet replaced
			u.expected[name] = want
		}
	}
}

func (u *user) rename(n *cluster.Node, from, to string) {
	if moved, made := u.expected[from]; made && !u.powerCut.Load() {
		u.expected.allow(to, moved.contents...)
		u.expected.allowRemoval(from)
		u.ok(os.Rename(n.Path(from), n.Path(to)))
	}
}

func (u *user) remove(n *cluster.Node, name string) {
	if u.powerCut.Load() {
		return
	}
	u.expected.allowRemoval(name)
	if u.ok(os.Remove(n.Path(name))) && u.ok(syncPath(n.Path(path.Dir(name)))) {
		u.expected[name] = expectation{absent: true}
	}
}

func (u *user) read(n *cluster.Node, name string) {
	if want, made := u.expected[name]; made && !u.powerCut.Load() {
		require.NoError(u.t, want.check(n.Path(name), &u.failed))
	}
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}

// closeAll closes the files that were open when the nodes died.
func (u *user) closeAll() {
	for _, file := range u.open {
		file.Close()
	}
	u.open = nil
}
