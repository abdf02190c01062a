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

	"github.com/blockfs/blockfs/test/internal/harness"
)

// levels has the directories that blocks are put in.
var levels = map[string]struct {
	name     string
	replicas int // on disk
}{
	".": {"MEMORY_AND_DISK", 1}, "one": {"MEMORY_AND_DISK", 1}, "two": {"DISK_ONLY_2", 2}, "packed": {"MEMORY_AND_DISK_SER", 1}, "memory": {"MEMORY_ONLY", 0},
}

const blockSize = 9000 // so that a power cut can tear one

// user does what programs do, and keeps the ledger of what they were promised.
type user struct {
	*machine
	ledger   ledger
	serial   int
	open     []*os.File
	failed   atomic.Bool // the disk has failed a call
	powerCut atomic.Bool // nothing that is answered from now on is a promise
}

func isPut(name string) bool { return strings.HasPrefix(path.Base(name), "rdd_") }

// fresh returns bytes that no other block has.
func (u *user) fresh(name string, size int) []byte {
	u.serial++
	line := fmt.Appendf(nil, "%s %d\n", name, u.serial)
	return bytes.Repeat(line, size/len(line)+1)[:size]
}

// ok reports whether a call is a promise. Only a failing disk excuses an error.
func (u *user) ok(err error) bool {
	if !u.failed.Load() {
		require.NoError(u.t, err)
	}
	return err == nil && !u.powerCut.Load()
}

// boot starts the nodes that are stopped. One failure may spoil one try.
func (u *user) boot() {
	if err := u.start(); err != nil && !u.ok(err) && !u.powerCut.Load() {
		require.NoError(u.t, errors.Join(u.b.kill(), u.a.kill(), u.start()))
	}
}

func (u *user) restart() {
	require.NoError(u.t, errors.Join(u.b.kill(), u.a.kill()))
	u.closeAll()
	u.boot()
}

func (u *user) makeDirs() {
	for _, dir := range []string{"one", "two", "packed", "memory"} {
		u.ok(os.MkdirAll(u.a.path(dir), 0o755))
		u.ok(unix.Setxattr(u.a.path(dir), "user.blockfs.level", []byte(levels[dir].name), 0))
	}
	u.ok(syncPath(u.a.mount))
}

// writing is a file that is open for writing.
type writing struct {
	*user
	name   string
	file   *os.File // nil once anything has failed
	data   []byte   // all that it should now have
	synced bool     // all of that
}

// begin rewrites a file, or appends to one that has just one content.
func (u *user) begin(n *node, name string, flags int) *writing {
	w := &writing{user: u, name: name}
	if u.powerCut.Load() {
		return w
	}
	if flags == os.O_APPEND {
		if u.ledger[name].replicas == 0 {
			return w
		}
		w.data = u.ledger[name].contents[0].data
	}
	u.ledger.allow(name)
	file, err := os.OpenFile(n.path(name), os.O_WRONLY|os.O_CREATE|flags, 0o644)
	if u.ok(err); err == nil {
		w.file, u.open = file, append(u.open, file)
	} else if flags == os.O_TRUNC && !isPut(name) {
		u.ledger.allow(name, content{}) // as on a local disk
	}
	return w
}

func (w *writing) write(size int) *writing {
	if w.file == nil {
		return w
	}
	added, before := w.fresh(w.name, size), len(w.data)
	w.data, w.synced = append(w.data[:before:before], added...), false
	w.ledger.allow(w.name, exactly(w.data))
	if p := w.ledger[w.name]; !isPut(w.name) && before > 0 && !p.lost {
		w.ledger.allow(w.name, content{data: w.data, least: before, torn: true})
	}
	if _, err := w.file.Write(added); !w.ok(err) && err != nil {
		// The node does not see a write by the kernel fail.
		if !isPut(w.name) || harness.Passthrough() {
			w.ledger.allow(w.name, content{data: w.data, least: before})
		}
		w.close()
	}
	return w
}

// sync tries twice, as some programs do. A put is only promised by its close.
func (w *writing) sync() *writing {
	if w.file == nil {
		return w
	}
	if w.synced = w.ok(w.file.Sync()); !w.synced {
		w.synced = w.ok(w.file.Sync())
	}
	if w.synced && !isPut(w.name) {
		w.ledger[w.name] = prospect{contents: []content{exactly(w.data)}}
	}
	return w
}

func (w *writing) close() {
	if w.file != nil && w.ok(w.file.Close()) && w.synced {
		w.promise(w.name, w.data)
	}
	w.file = nil
}

func (u *user) promise(name string, data []byte) {
	if replicas := levels[path.Dir(name)].replicas; replicas > 0 {
		u.ledger[name] = prospect{contents: []content{exactly(data)}, replicas: replicas}
	}
}

func (u *user) put(n *node, name string) {
	u.begin(n, name, os.O_TRUNC).write(blockSize).sync().close()
}

func (u *user) putUnsynced(n *node, name string, size int) (data []byte) {
	w := u.begin(n, name, os.O_TRUNC).write(size)
	w.close()
	return w.data
}

// reclaim has the new versions of replaced files synced now, and the old ones deleted.
func (u *user) reclaim(n *node) {
	if !u.powerCut.Load() {
		_, err := n.command("status")
		u.ok(err)
	}
}

// putThenSync syncs a block that has been closed, through another node.
func (u *user) putThenSync(writer, syncer *node, name string) {
	w := u.begin(writer, name, os.O_TRUNC).write(blockSize)
	if w.file != nil && u.ok(w.file.Close()) && u.ok(syncPath(syncer.path(name))) {
		u.promise(name, w.data)
		if p := u.ledger[name]; u.failed.Load() {
			p.replicas = 1 // one may have been condemned before the sync, and not yet replaced
			u.ledger[name] = p
		}
	}
}

func (u *user) rename(n *node, from, to string) {
	if moved, made := u.ledger[from]; made && !u.powerCut.Load() {
		u.ledger.allow(to, moved.contents...)
		u.ledger.allowRemoval(from)
		u.ok(os.Rename(n.path(from), n.path(to)))
	}
}

func (u *user) remove(n *node, name string) {
	if u.powerCut.Load() {
		return
	}
	u.ledger.allowRemoval(name)
	if u.ok(os.Remove(n.path(name))) && u.ok(syncPath(n.path(path.Dir(name)))) {
		u.ledger[name] = prospect{absent: true}
	}
}

func (u *user) read(n *node, name string) {
	if p, made := u.ledger[name]; made && !u.powerCut.Load() {
		require.NoError(u.t, p.check(n.path(name), &u.failed))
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

// closeAll follows the death of the nodes.
func (u *user) closeAll() {
	for _, file := range u.open {
		file.Close()
	}
	u.open = nil
}
