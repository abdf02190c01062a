package journal

import (
	"slices"

	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/journal/wal"
)

// A call from one journal to another is a conversation on the node's own port. The caller
// sends a request. If that has a snapshot, its bytes follow in chunks, the last of them empty.
// The answer comes back on the caller's connection, so a journal can
// answer a leader that it does not know yet, or cannot dial.

// maxChunk bounds a chunk of a snapshot.
const maxChunk = 256 << 10

// streamName has the journal's id, since a node can move, and a message must never reach
// another journal that has taken its port.
func streamName(to ID) string { return "raft/" + string(to) }

type request struct {
	Messages []message
	// Members is set with a snapshot, whose position is the Index and LogTerm of the one message.
	Members members `msgpack:",omitempty"`
	// Last is set with a heartbeat. It is the end of the leader's log, once the call had connected.
	Last wal.Position
	// Sync asks for the log to be synced before the answer.
	Sync bool `msgpack:",omitempty"`
}

type answer struct {
	Messages []message
	Guard    guard
	Synced   wal.Position // see syncedInTerm
}

// message is the part of a raftpb.Message that passes between masters.
type message struct {
	Type       raftpb.MessageType
	From, Term uint64
	Index      uint64         `msgpack:",omitempty"`
	LogTerm    uint64         `msgpack:",omitempty"`
	Commit     uint64         `msgpack:",omitempty"`
	Entries    []raftpb.Entry `msgpack:",omitempty"`
	Reject     bool           `msgpack:",omitempty"`
	RejectHint uint64         `msgpack:",omitempty"`
	Context    []byte         `msgpack:",omitempty"`
}

var (
	requestTypes = []raftpb.MessageType{raftpb.MsgApp, raftpb.MsgHeartbeat, raftpb.MsgSnap, raftpb.MsgPreVote, raftpb.MsgVote, raftpb.MsgTimeoutNow}
	replyTypes   = []raftpb.MessageType{raftpb.MsgAppResp, raftpb.MsgHeartbeatResp, raftpb.MsgPreVoteResp, raftpb.MsgVoteResp}
)

func toWire(messages []raftpb.Message) []message {
	sent := make([]message, len(messages))
	for i := range messages {
		m := &messages[i]
		sent[i] = message{m.Type, m.From, m.Term, m.Index, m.LogTerm, m.Commit, m.Entries, m.Reject, m.RejectHint, m.Context}
	}
	return sent
}

// fromWire refuses a message that is not of the expected types, or that Raft would take for
// one of its own.
func fromWire(received []message, to ID, types []raftpb.MessageType) ([]raftpb.Message, error) {
	messages := make([]raftpb.Message, len(received))
	for i, m := range received {
		if !slices.Contains(types, m.Type) || m.Term == 0 {
			return nil, block.ErrInvalid.Errorf("unexpected message from another master: %v in term %d", m.Type, m.Term)
		}
		messages[i] = raftpb.Message{
			Type: m.Type, From: m.From, To: to.raftID(), Term: m.Term, Index: m.Index, LogTerm: m.LogTerm,
			Commit: m.Commit, Entries: m.Entries, Reject: m.Reject, RejectHint: m.RejectHint, Context: m.Context,
		}
	}
	return messages, nil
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
