package journal

import (
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// Journals talk on their nodes' own ports. Appends and their replies have a connection of their
// own: see frameConn. All else is a call. The caller sends a request. If that has a snapshot, its
// bytes follow in chunks, the last of them empty. Every reply comes back on the caller's
// connection, so a journal can answer a leader that it does not know yet, or cannot dial.

// maxChunk bounds a chunk of a snapshot.
const maxChunk = 256 << 10

// callsName and appendsName have the journal's id, since a node can move, and a message must
// never reach another journal that has taken its port.
func callsName(to ID) string   { return "raft/" + string(to) }
func appendsName(to ID) string { return "raft-appends/" + string(to) }

// request has either a message for Raft, or Sync.
type request struct {
	Message []byte `msgpack:",omitempty"`
	// Members is set with a snapshot, whose position is the Index and LogTerm of the message.
	Members members `msgpack:",omitempty"`
	// Last is the end of a leader's log, once the call had connected.
	Last wal.Position
	// Sync asks for the log to be synced before the answer.
	Sync bool `msgpack:",omitempty"`
}

type answer struct {
	Replies [][]byte
	Guard   guard
	Synced  wal.Position // see syncedInTerm
}

var (
	requestTypes = []raftpb.MessageType{raftpb.MsgHeartbeat, raftpb.MsgSnap, raftpb.MsgPreVote, raftpb.MsgVote, raftpb.MsgTimeoutNow}
	replyTypes   = []raftpb.MessageType{raftpb.MsgAppResp, raftpb.MsgHeartbeatResp, raftpb.MsgPreVoteResp, raftpb.MsgVoteResp}
)

func encodeMessage(m *raftpb.Message) []byte {
	data, _ := m.Marshal() // which cannot fail
	return data
}

// decodeMessage refuses a message that is not of the expected types, or that Raft would take for
// one of its own. The result shares no memory with the data.
func decodeMessage(data []byte, to ID, types ...raftpb.MessageType) (m raftpb.Message, _ error) {
	if err := m.Unmarshal(data); err != nil {
		return m, block.ErrInvalid.Errorf("damaged message from another master: %v", err)
	}
	if !slices.Contains(types, m.Type) || m.Term == 0 {
		return m, block.ErrInvalid.Errorf("unexpected message from another master: %v in term %d", m.Type, m.Term)
	}
	m.To = to.raftID()
	return m, nil
}

// chunkWriter sends what is written to it as chunks.
type chunkWriter struct{ conn *wire.Conn }

func (w chunkWriter) Write(p []byte) (n int, _ error) {
	for chunk := range slices.Chunk(p, maxChunk) {
		if err := wire.Send(w.conn, chunk); err != nil {
			return n, err
		}
		n += len(chunk)
	}
	return n, nil
}

// Close sends the empty chunk that marks the end.
func (w chunkWriter) Close() error { return wire.Send(w.conn, []byte{}) }
