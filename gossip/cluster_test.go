package gossip

import (
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	patience = 30 * time.Second
	poll     = 5 * time.Millisecond
	anyPort  = "127.0.0.1:0"
	masterID = "master"
)

func TestMain(m *testing.M) {
	// memberlist does not wait for a probe under way, which ends by its timeout.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("github.com/hashicorp/memberlist.(*Memberlist).probeNode"))
}

// peer is a running node, and all that it has heard.
type peer struct {
	*Cluster
	self     block.Node
	endpoint *wire.Endpoint

	mu    sync.Mutex
	heard []change
}

func newSecret(t *testing.T) wire.Secret {
	t.Helper()
	secret, err := wire.EnsureSecret(filepath.Join(t.TempDir(), "secret"))
	require.NoError(t, err)
	return secret
}

func listen(t *testing.T, secret wire.Secret, addr string) *wire.Endpoint {
	t.Helper()
	endpoint, err := wire.Listen(wire.Config{Listen: addr, Secret: secret, Cluster: "blue"})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, endpoint.Close()) })
	return endpoint
}

func start(t *testing.T, secret wire.Secret, id block.NodeID, addr string, seeds ...string) *peer {
	t.Helper()
	endpoint := listen(t, secret, addr)
	self := block.Node{ID: id, Run: rand.Uint64(), Addr: endpoint.Addr(), Master: id == masterID}
	return startOn(t, secret, endpoint, self, seeds...)
}

func startOn(t *testing.T, secret wire.Secret, endpoint *wire.Endpoint, self block.Node, seeds ...string) *peer {
	t.Helper()
	p := &peer{self: self, endpoint: endpoint}
	var err error
	p.Cluster, err = Start(Config{Self: self, Endpoint: endpoint, Secret: secret, Seeds: seeds, OnChange: p.hear})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Close()) })
	return p
}

func (p *peer) hear(node block.Node, alive bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.heard = append(p.heard, change{node, alive})
}

// crash stops a node without a word to the others.
func (p *peer) crash(t *testing.T) {
	t.Helper()
	require.NoError(t, p.endpoint.Close())
	require.NoError(t, p.Close())
}

// await waits until the latest news of other's ID is this.
func (p *peer) await(t *testing.T, other *peer, alive bool) {
	t.Helper()
	require.Eventually(t, func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		for _, c := range slices.Backward(p.heard) {
			if c.node.ID == other.self.ID {
				return c == change{other.self, alive}
			}
		}
		return false
	}, patience, poll)
	_, ok := p.Member(other.self.ID)
	require.Equal(t, alive, ok)
}

func TestJoinAndLeave(t *testing.T) {
	t.Parallel()
	secret := newSecret(t)
	master := start(t, secret, masterID, anyPort)
	a := start(t, secret, "a", anyPort, master.self.Addr)
	b := start(t, secret, "b", anyPort, master.self.Addr)
	found := b.Masters()[0]
	require.Equal(t, master.self, found, "known as soon as Start returns")
	a.await(t, b, true)
	require.Equal(t, []block.Node{a.self, b.self, master.self}, a.Members())

	require.NoError(t, master.Close())
	a.await(t, master, false)
	ok := len(a.Masters()) > 0
	require.False(t, ok)
}

func TestASeedThatStartsLater(t *testing.T) {
	t.Parallel()
	secret := newSecret(t)
	endpoint := listen(t, secret, anyPort)
	a := start(t, secret, "a", anyPort, endpoint.Addr())
	master := startOn(t, secret, endpoint, block.Node{ID: masterID, Addr: endpoint.Addr(), Master: true})
	a.await(t, master, true)
}

func TestDeathIsReversible(t *testing.T) {
	t.Parallel()
	secret := newSecret(t)
	master := start(t, secret, masterID, anyPort)
	a := start(t, secret, "a", anyPort, master.self.Addr)
	master.await(t, a, true)

	require.NoError(t, a.list.Shutdown()) // deaf and mute, as when cut off
	a.closing.Do(func() { a.stop(); a.end() })
	master.await(t, a, false)

	// The same run, with no seeds: the master must come looking.
	master.await(t, startOn(t, secret, a.endpoint, a.self), true)
}

func TestRestartOnANewAddress(t *testing.T) {
	t.Parallel()
	secret := newSecret(t)
	master := start(t, secret, masterID, anyPort)
	before := start(t, secret, "a", anyPort, master.self.Addr)
	master.await(t, before, true)
	before.crash(t)
	after := start(t, secret, "a", anyPort, master.self.Addr)
	master.await(t, after, true)
	require.Equal(t, []block.Node{after.self, master.self}, after.Members())
}

func TestRestartOnTheSameAddressKnowingNobody(t *testing.T) {
	t.Parallel()
	secret := newSecret(t)
	before := start(t, secret, masterID, anyPort)
	a := start(t, secret, "a", anyPort, before.self.Addr)
	before.crash(t)
	after := start(t, secret, masterID, before.self.Addr)
	a.await(t, after, true)
	after.await(t, a, true)
}

func TestAnotherSecretStaysOut(t *testing.T) {
	t.Parallel()
	secret := newSecret(t)
	master := start(t, secret, masterID, anyPort)
	// Its connections are admitted, so that only the gossip key is at stake.
	stranger := startOn(t, newSecret(t), listen(t, secret, anyPort), block.Node{ID: "a"}, master.self.Addr)
	require.Len(t, stranger.Members(), 1)
	require.Len(t, master.Members(), 1)
}

func TestMeta(t *testing.T) {
	long := strings.Repeat("x", 64)
	largest := run{Started: math.MaxInt64, Node: block.Node{
		ID: block.NodeID(long[:32]), Run: math.MaxUint64, Name: long, Host: long, Rack: long, Master: true,
		Addr:     "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535",
		Capacity: block.Space{Memory: math.MaxInt64, Disk: math.MaxInt64},
	}}
	meta, err := largest.encode()
	require.NoError(t, err)
	decoded, err := decodeRun(meta)
	require.NoError(t, err)
	require.Equal(t, largest, decoded)

	for _, bad := range [][]byte{nil, meta[:20], append([]byte{metaVersion + 1}, meta[1:]...)} {
		_, err = decodeRun(bad)
		require.Error(t, err)
	}

	secret := newSecret(t)
	_, err = Start(Config{Self: block.Node{Name: strings.Repeat(long, 8)}, Endpoint: listen(t, secret, anyPort), Secret: secret})
	require.ErrorContains(t, err, "too long")
}
