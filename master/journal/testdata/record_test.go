// This wrote format1.tar.gz. Copy it into master/journal of commit 861bba6, and run:
//
//	OUT=/some/dir go test ./master/journal -run "TestRecord(Diff|Lone)" -count 1
//	tar -C /some/dir -czf format1.tar.gz .

package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func mkdirs(from, to int) (ops []*catalog.Op) {
	for i := from; i < to; i++ {
		op := &catalog.Op{Create: &catalog.Create{At: catalog.Key{Dir: block.Root, Name: fmt.Sprint("dir-", i)}, Ino: block.Ino(i + 1), Mode: syscall.S_IFDIR}}
		if i == 0 {
			op = &catalog.Op{Start: &catalog.Start{Cluster: "cluster", Node: "node", Name: "a"}}
		}
		op.ID, op.Time = uint64(100+i), int64(i+1)
		ops = append(ops, op)
	}
	return ops
}

// save copies a journal's directory as kill -9 would leave it.
func (g *group) save(name string, node block.NodeID) {
	require.NoError(g.t, os.CopyFS(filepath.Join(os.Getenv("OUT"), name, string(node)), os.DirFS(g.path(node))))
	require.NoError(g.t, os.RemoveAll(filepath.Join(os.Getenv("OUT"), name, string(node), "reserve")))
}

func (g *group) enrol(term *Term, j *Journal) {
	require.NoError(g.t, term.Add(Member{j.ID(), false}))
	require.Eventually(g.t, func() bool { return j.Length() == term.Length() }, patience, time.Millisecond)
	require.NoError(g.t, term.Add(Member{j.ID(), true}))
}

// c has 10 transactions, b has 20, and a has one more that is not committed.
func TestRecordDifferingTails(t *testing.T) {
	g := newGroup(t)
	a, _ := g.open("a")
	b, stopB := g.open("b")
	c, stopC := g.open("c")
	term := g.leader(a)
	applyAll(t, term, mkdirs(0, 5))
	g.enrol(term, b)
	g.enrol(term, c)
	applyAll(t, term, mkdirs(5, 10))
	require.Eventually(t, func() bool { return c.Length() == a.Length() }, patience, time.Millisecond)
	stopC()
	applyAll(t, term, mkdirs(10, 20))
	stopB()
	before := a.Length()
	require.Error(t, term.Apply(mkdirs(20, 21)[0]).Err)
	require.Greater(t, a.Length(), before)
	for _, node := range []block.NodeID{"a", "b", "c"} {
		g.save("tails", node)
	}
}

// a is alone again after removing b. Its log has several segments, and starts before its
// snapshot, which is ahead of its own index. Its last transactions are only in "ahead".
func TestRecordLoneMaster(t *testing.T) {
	g := newGroup(t)
	a, _ := g.open("a")
	b, _ := g.open("b")
	term := g.leader(a)
	pad := func() {
		for range 5 {
			applyAll(t, term, []*catalog.Op{{Forget: &catalog.Forget{Node: block.NodeID(make([]byte, 1<<20))}}})
			require.NoError(t, term.Sync())
		}
	}
	applyAll(t, term, mkdirs(0, 5))
	pad()
	applyAll(t, term, mkdirs(5, 8))
	require.NoError(t, term.raft.Snapshot().Error())
	applyAll(t, term, mkdirs(8, 10))
	pad()
	g.enrol(term, b)
	applyAll(t, term, mkdirs(10, 15))
	require.NoError(t, term.Remove(b.ID()))
	applyAll(t, term, mkdirs(15, 25))
	require.NoError(t, term.Sync())
	applyAll(t, term, mkdirs(25, 27))
	require.Error(t, term.Apply(&catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: block.Root, Name: "dir-28"}}}).Err)
	applyAll(t, term, mkdirs(27, 30))
	g.save("lone", "a")
}
