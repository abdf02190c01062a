package wal

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"
)

// Whatever follows a cut, the frames before it are read as they were written, and nothing
// that a frame could hold makes the reader panic.
func FuzzSegment(f *testing.F) {
	f.Add([]byte("one\ntwo and more\nthree"), uint16(75), []byte{})
	f.Add([]byte("one\ntwo"), uint16(35), []byte{0xff, 0xff, 0xff, 0xff, 1, 1, 1, 0, 0xff})
	f.Fuzz(func(t *testing.T, text []byte, cut uint16, torn []byte) {
		start := cursor{salt: 1, chain: 1}
		var segment []byte
		var whole []raftpb.Entry
		next := start
		for i, line := range slices.Collect(bytes.Lines(text)) {
			entry := raftpb.Entry{Index: uint64(i + 1), Term: 1, Data: line}
			var frame []byte
			frame, next = encodeFrame(nil, next, logState{HardState: raftpb.HardState{Term: 1}}, []raftpb.Entry{entry})
			if segment = append(segment, frame...); len(segment) <= int(cut) {
				whole = append(whole, entry)
			}
		}
		segment = slices.Concat(segment[:min(int(cut), len(segment))], torn)

		s := &scanner{end: start}
		for body, ok := s.end.nextFrame(segment); ok; body, ok = s.end.nextFrame(segment) {
			require.True(t, s.take(body))
		}
		require.False(t, s.end.wasSynced(segment))
		require.GreaterOrEqual(t, len(s.entries), len(whole))
		require.Equal(t, whole, append([]raftpb.Entry(nil), s.entries[:len(whole)]...))
		if len(torn) == 0 {
			require.Len(t, s.entries, len(whole))
		}
		s.take(torn)
	})
}
