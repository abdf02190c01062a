package wal

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"
	"go.etcd.io/raft/v3/raftpb"
)

// A frame is a header and a body.
//
//	length           4 bytes, of the body
//	synced           4 bytes: how much of the segment had been synced when the frame was written
//	body checksum    8 bytes: XXH3-64, seeded with the body checksum of the frame before
//	header checksum  8 bytes: XXH3-64 of the above, seeded with the segment's salt plus the frame's offset
//	body             varints: term, vote, commit index and the two numbers of the mark; then of each
//	                 entry its index, term, type and length, followed by its data
//
// The body checksums form a chain, which starts with the salt. So a frame that a power cut
// has left beyond a torn one is not taken up again when new frames happen to end where it starts.
//
// A header can be checked alone. So a later frame can be found beyond a bad one, and its
// synced field tells whether the bad one was torn by a power cut, or damaged afterwards.
const frameHeaderSize = 4 + 4 + 2*checksumSize

// cursor is the point in a segment at which the next frame starts.
type cursor struct {
	salt   uint64
	offset int64
	chain  uint64 // the body checksum of the frame before
	synced int64  // how much of the segment is known to be durable
}

type frameHeader struct {
	length, synced int64
	bodySum        uint64
}

// maxFrameSize is the most that a frame with some entries can take.
func maxFrameSize(entries []raftpb.Entry) int64 {
	size := frameHeaderSize + 5*binary.MaxVarintLen64
	for i := range entries {
		size += 4*binary.MaxVarintLen64 + len(entries[i].Data)
	}
	return int64(size)
}

// encodeFrame builds a frame in a buffer, and returns it with the cursor that follows it.
func encodeFrame(buffer []byte, at cursor, state logState, entries []raftpb.Entry) ([]byte, cursor) {
	frame := slices.Grow(buffer[:0], frameHeaderSize)[:frameHeaderSize] // filled in below
	frame = appendVarints(frame, state.Term, state.Vote, state.Commit, state.Boot, state.Led)
	for i := range entries {
		e := &entries[i]
		frame = append(appendVarints(frame, e.Index, e.Term, uint64(e.Type), uint64(len(e.Data))), e.Data...)
	}
	body := frame[frameHeaderSize:]
	at.chain = xxh3.HashSeed(body, at.chain)
	binary.LittleEndian.PutUint32(frame, uint32(len(body)))
	binary.LittleEndian.PutUint32(frame[4:], uint32(at.synced))
	binary.LittleEndian.PutUint64(frame[8:], at.chain)
	binary.LittleEndian.PutUint64(frame[16:], xxh3.HashSeed(frame[:16], at.salt+uint64(at.offset)))
	at.offset += int64(len(frame))
	return frame, at
}

func appendVarints(to []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		to = binary.AppendUvarint(to, number)
	}
	return to
}

// headerAt returns the frame header at an offset of a segment, if there is a good one.
func headerAt(segment []byte, salt uint64, offset int64) (_ frameHeader, ok bool) {
	if offset+frameHeaderSize > int64(len(segment)) {
		return frameHeader{}, false
	}
	raw := segment[offset:][:frameHeaderSize]
	h := frameHeader{
		length:  int64(binary.LittleEndian.Uint32(raw)),
		synced:  int64(binary.LittleEndian.Uint32(raw[4:])),
		bodySum: binary.LittleEndian.Uint64(raw[8:]),
	}
	return h, h.length > 0 && binary.LittleEndian.Uint64(raw[16:]) == xxh3.HashSeed(raw[:16], salt+uint64(offset))
}

// nextFrame returns the body of the frame at a cursor, if it is whole, and moves past it.
func (at *cursor) nextFrame(segment []byte) (body []byte, ok bool) {
	h, ok := headerAt(segment, at.salt, at.offset)
	end := at.offset + frameHeaderSize + h.length
	if !ok || end > int64(len(segment)) {
		return nil, false
	}
	body = segment[at.offset+frameHeaderSize : end]
	if xxh3.HashSeed(body, at.chain) != h.bodySum {
		return nil, false
	}
	at.offset, at.chain, at.synced = end, h.bodySum, h.synced
	return body, true
}

// wasSynced reports whether a later frame says that the bytes at a cursor had been synced.
func (at *cursor) wasSynced(segment []byte) bool {
	// Zeros fill most of a last segment, and no header starts with a length of zero.
	written, zeros := segment, make([]byte, 4<<10)
	for bytes.HasSuffix(written, zeros) {
		written = written[:len(written)-len(zeros)]
	}
	for offset := at.offset + 1; offset < int64(len(written)); offset++ {
		if h, ok := headerAt(segment, at.salt, offset); ok && h.synced > at.offset {
			return true
		}
	}
	return false
}

// decodeBody returns what a frame holds. The entries share no memory with it.
func decodeBody(body []byte) (state logState, entries []raftpb.Entry, ok bool) {
	body, ok = cutVarints(body, &state.Term, &state.Vote, &state.Commit, &state.Boot, &state.Led)
	for ok && len(body) > 0 {
		var e raftpb.Entry
		var kind, length uint64
		if body, ok = cutVarints(body, &e.Index, &e.Term, &kind, &length); !ok || length > uint64(len(body)) {
			return state, nil, false
		}
		e.Type = raftpb.EntryType(kind)
		if length > 0 {
			e.Data = bytes.Clone(body[:length])
		}
		entries, body = append(entries, e), body[length:]
	}
	return state, entries, ok
}

func cutVarints(data []byte, into ...*uint64) (rest []byte, ok bool) {
	for _, number := range into {
		var size int
		if *number, size = binary.Uvarint(data); size <= 0 {
			return nil, false
		}
		data = data[size:]
	}
	return data, true
}
