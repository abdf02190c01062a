package journal

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

// patience bounds every wait. Only a failing test takes this long.
const patience = 30 * time.Second

var quiet = slog.New(slog.DiscardHandler)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// cluster is some journals that reach each other over loopback. The one of node "a" founds it.
type cluster struct {
	t     *testing.T
	dir   string
	addrs sync.Map
	disks map[block.NodeID]*waltest.Disk // nil if the journals are in real directories
	boots map[block.NodeID]uint64        // how often each machine has lost power
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return newSerialCluster(t)
}

func newSerialCluster(t *testing.T) *cluster {
	g := &cluster{t: t, dir: t.TempDir()}
	require.NoError(t, Create(g.path("a"), "a", catalog.New()))
	return g
}

// newClusterInMemory has disks that can hang, fail and lose power.
func newClusterInMemory(t *testing.T) *cluster {
	const segmentSize = 16 << 10
	t.Parallel()
	g := &cluster{t: t, dir: t.TempDir(), disks: map[block.NodeID]*waltest.Disk{}, boots: map[block.NodeID]uint64{}}
	for _, node := range []block.NodeID{"a", "b", "c", "d", "e"} {
		g.disks[node] = waltest.New(segmentSize)
	}
	require.NoError(t, seed(g.disks["a"], "a", catalog.New()))
	return g
}

func (g *cluster) path(node block.NodeID) string { return filepath.Join(g.dir, string(node)) }

func (g *cluster) locate(node block.NodeID) (string, bool) {
	stored, _ := g.addrs.Load(node)
	addr, found := stored.(string)
	return addr, found
}

func (g *cluster) tryOpen(node block.NodeID) (j *Journal, stop func(), err error) {
	secret, err := wire.EnsureSecret(filepath.Join(g.dir, "secret"))
	require.NoError(g.t, err)
	endpoint, err := wire.Listen(wire.Config{Listen: "127.0.0.1:0", Secret: secret, Cluster: "cluster"})
	require.NoError(g.t, err)
	g.t.Cleanup(func() { endpoint.Close() })
	g.addrs.Store(node, endpoint.Addr())
	cfg := Config{Dir: g.path(node), Node: node, Endpoint: endpoint, Log: quiet, Locate: g.locate}
	if g.disks == nil {
		j, err = Open(cfg)
	} else {
		j, err = open(cfg, g.disks[node], guardedBoot+1+g.boots[node])
	}
	if err != nil {
		return nil, nil, err
	}
	stop = sync.OnceFunc(func() { require.NoError(g.t, j.Close()) })
	g.t.Cleanup(stop)
	return j, stop, nil
}

func (g *cluster) open(node block.NodeID) (*Journal, func()) {
	j, stop, err := g.tryOpen(node)
	require.NoError(g.t, err)
	return j, stop
}

// cutPower stops a journal, and leaves its disk with only what was synced.
func (g *cluster) cutPower(j *Journal, stop func()) {
	g.tear(j, func() bool { return false })
	stop()
}

// tear is a power cut that leaves a disk with what was synced, and what else has landed.
func (g *cluster) tear(j *Journal, landed func() bool) {
	j.Interrupt()
	node := j.ID().Node()
	g.disks[node] = g.disks[node].PowerCut(landed)
	g.boots[node]++
}

// hang holds up every call of a kind to a journal's disk.
func (g *cluster) hang(j *Journal, kind waltest.Call) (resume func()) {
	resumed := make(chan struct{})
	g.disks[j.ID().Node()].Intercept(func(call waltest.Call) error {
		if call == kind {
			<-resumed
		}
		return nil
	})
	resume = sync.OnceFunc(func() { close(resumed) })
	g.t.Cleanup(resume)
	return resume
}

func (g *cluster) eventually(condition func() bool) {
	g.t.Helper()
	require.Eventually(g.t, condition, patience, time.Millisecond)
}

// asLeader has whichever of some journals leads do something, until that succeeds. On a busy
// machine a leader can lose its term at any time.
func (g *cluster) asLeader(journals []*Journal, work func(*Term) error) (term *Term) {
	g.t.Helper()
	g.eventually(func() bool {
		for _, j := range journals {
			if led, err := j.Lead(); err == nil && work(led) == nil {
				term = led
				return true
			}
		}
		return false
	})
	return term
}

func (g *cluster) leader(journals ...*Journal) *Term {
	g.t.Helper()
	return g.asLeader(journals, func(*Term) error { return nil })
}

func (g *cluster) apply(journals []*Journal, txns ...*catalog.Txn) {
	g.t.Helper()
	g.asLeader(journals, func(term *Term) error {
		for _, txn := range txns {
			if err := term.Apply(txn).Err; err != nil {
				return err
			}
		}
		return nil
	})
}

// enrol makes voters of all the journals, as a master would: each first catches up without a vote.
func (g *cluster) enrol(journals ...*Journal) {
	g.t.Helper()
	for _, j := range journals[1:] {
		g.asLeader(journals, func(term *Term) error { return term.Add(Member{ID: j.ID()}) })
		g.eventually(func() bool { return j.Length() > 0 })
		g.asLeader(journals, func(term *Term) error { return term.Add(Member{j.ID(), true}) })
	}
	for _, j := range journals {
		g.eventually(func() bool { return len(members(j.Members()).confState().Voters) == len(journals) })
	}
}

// three returns three voters, and the functions that stop them.
func (g *cluster) three() (journals []*Journal, stops []func()) {
	for _, node := range []block.NodeID{"a", "b", "c"} {
		j, stop := g.open(node)
		journals, stops = append(journals, j), append(stops, stop)
	}
	g.enrol(journals...)
	return journals, stops
}

func except(journals []*Journal, j *Journal) []*Journal {
	return slices.DeleteFunc(slices.Clone(journals), func(other *Journal) bool { return other == j })
}

// alone opens the first journal for as long as some work takes, and returns its entries.
func (g *cluster) alone(work func(*Term)) []*catalog.Entry {
	j, stop := g.open("a")
	defer stop()
	work(g.leader(j))
	return entries(j.Catalog())
}

// awaitHistory waits until some journals have applied so much of history, and no more.
func (g *cluster) awaitHistory(length int, journals ...*Journal) {
	g.t.Helper()
	for _, j := range journals {
		g.eventually(func() bool { return j.machine.changes() >= uint64(length) })
		require.Equal(g.t, entriesAfter(length), entries(j.Catalog()))
	}
}

func applyAll(t *testing.T, term *Term, txns []*catalog.Txn) {
	t.Helper()
	for _, txn := range txns {
		require.NoError(t, term.Apply(txn).Err)
	}
}

func compact(t *testing.T, j *Journal) {
	require.NoError(t, newCompactor(j.storage, j.machine, j.consensus, quiet).compact())
}

// history is a start, and then a new directory in each transaction. testdata has the same.
func history(from, to int) (txns []*catalog.Txn) {
	for i := from; i < to; i++ {
		op := catalog.Op{Create: &catalog.Create{At: inRoot(fmt.Sprint("dir-", i)), Ino: block.Ino(i + 1), Mode: syscall.S_IFDIR}}
		if i == 0 {
			op = catalog.Op{Start: &catalog.Start{Cluster: "cluster", Node: "node", Name: "a"}}
		}
		txn := catalog.NewTxn(uint64(100+i), op)
		txn.Time = int64(i + 1)
		txns = append(txns, txn)
	}
	return txns
}

func inRoot(name string) catalog.Key { return catalog.Key{Dir: block.Root, Name: name} }

func removalOf(name string) *catalog.Txn {
	return catalog.NewTxn(0, catalog.Op{Remove: &catalog.Remove{At: inRoot(name)}})
}

// padding has a record of about some size, and leaves the entries as they are.
func padding(size int) *catalog.Txn {
	return catalog.NewTxn(0, catalog.Op{Forget: &catalog.Forget{Node: block.NodeID(make([]byte, size))}})
}

func entries(c *catalog.Catalog) []*catalog.Entry { return slices.Collect(c.Snapshot().Entries()) }

func entriesAfter(length int) []*catalog.Entry {
	c := catalog.New()
	for _, txn := range history(0, length) {
		c.Apply(txn)
	}
	return entries(c)
}

func (j *Journal) isGuarded() bool { return j.consensus.closingMark().Boot == guardedBoot }
