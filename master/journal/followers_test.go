package journal

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// pair returns a leader with a root and a file, and a member without a vote, which the
// leader reaches at the address that route returns.
func pair(t *testing.T, route func(addr string) string) (*Term, *Journal) {
	g := newGroup(t)
	a, _ := g.open("a")
	b, _ := g.open("b")
	addr, _ := g.addrs.Load(block.NodeID("b"))
	g.addrs.Store(block.NodeID("b"), route(addr.(string)))
	term := g.leader(a)
	applyAll(t, term, history()[:4])
	require.NoError(t, term.Add(Member{ID: b.ID()}))
	require.Eventually(t, func() bool { return term.Follows(b.ID()) && b.Catalog().Mark() == a.Catalog().Mark() }, patience, time.Millisecond)
	return term, b
}

// largeOp has a record of about some size, and leaves the catalog small.
func largeOp(size int) *catalog.Txn {
	return catalog.NewTxn(0, catalog.Op{Forget: &catalog.Forget{Node: block.NodeID(make([]byte, size))}})
}

// slowLink relays connections to an address, each at about 160 KiB a second.
func slowLink(t *testing.T, to string) string {
	const piece, interval = 16 << 10, 100 * time.Millisecond
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			_ = in.(*net.TCPConn).SetReadBuffer(2 * piece)
			out, err := net.Dial("tcp", to)
			if err != nil {
				in.Close()
				continue
			}
			go func() { _, _ = io.Copy(in, out); in.Close() }()
			go func() {
				defer out.Close()
				for {
					if _, err := io.CopyN(out, in, piece); err != nil {
						return
					}
					time.Sleep(interval)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestFollowerOnASlowLinkCatchesUpAndIsNotCalledHealthyBefore(t *testing.T) {
	term, b := pair(t, func(addr string) string { return slowLink(t, addr) })
	applyAll(t, term, []*catalog.Txn{largeOp(900 << 10), largeOp(1)})
	caughtUp := func() bool { return b.Catalog().Mark() == term.Catalog().Mark() }
	require.Eventually(t, func() bool { return !term.Follows(b.ID()) }, patience, time.Millisecond)
	require.False(t, caughtUp())
	require.Eventually(t, func() bool { return caughtUp() && term.Follows(b.ID()) }, patience, time.Millisecond)
}

func TestLoneMasterFollowsNobody(t *testing.T) {
	g := newGroup(t)
	a, _ := g.open("a")
	b, _ := g.open("b")
	term := g.leader(a)
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(b.id), Addr: []byte(b.id)}
	heartbeat := raft.AppendEntriesRequest{RPCHeader: header, Term: term.Number + 1}
	require.Error(t, b.transport.AppendEntries(raft.ServerID(a.id), raft.ServerAddress(a.id), &heartbeat, &raft.AppendEntriesResponse{}))
	require.False(t, term.Over())
}
