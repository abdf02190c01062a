package migrate

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"os"

	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/internal/codec"
)

// These are hashicorp/raft's types of entry that were in use.
const commandEntry, noopEntry, barrierEntry, configurationEntry = 0, 1, 4, 5

const (
	stampSumSize = 8
	// A frame of the file "ahead" is a stamp's length, an operation's length, the stamp and the operation.
	aheadHeaderSize = 1 + 4
)

// Entry is an entry of the log. With neither an operation nor members it has no effect.
type Entry struct {
	Index, Term uint64
	Operation   []byte // as the catalog encoded it
	// AppliedAt is set if a lone master applied the operation before it logged it. It is how
	// many changes the catalog had had by then.
	AppliedAt *uint64
	Members   []Member // the whole group from here on
}

// decodeEntry reads varints for the index, term and type, then the data and the stamp, each
// after its length. A time follows, which is of no use.
func decodeEntry(payload []byte) (e Entry, ok bool) {
	in := fields{rest: payload}
	e.Index, e.Term = in.number(), in.number()
	kind, data, stamp := in.number(), in.bytes(), in.bytes()
	switch {
	case in.failed:
		return e, false
	case kind == commandEntry:
		return e, e.setOperation(data, stamp)
	case kind == configurationEntry:
		group, err := codec.Unmarshal[configuration](data)
		e.Members = group.members()
		return e, err == nil
	}
	return e, kind == noopEntry || kind == barrierEntry
}

// setOperation reports whether an operation and its stamp are whole. A stamp is a checksum of
// both, the term in which the operation was made or 0, and perhaps AppliedAt.
func (e *Entry) setOperation(operation, stamp []byte) bool {
	if len(operation) == 0 || len(stamp) <= stampSumSize ||
		binary.LittleEndian.Uint64(stamp) != xxh3.HashSeed(operation, xxh3.Hash(stamp[stampSumSize:])) {
		return false
	}
	in := fields{rest: stamp[stampSumSize:]}
	// An operation that was logged in another term than it was made in had no effect.
	if madeIn := in.number(); madeIn == 0 || madeIn == e.Term {
		e.Operation = operation
	}
	if len(in.rest) > 0 {
		e.AppliedAt = new(in.number())
	}
	return !in.failed
}

// readAhead stops at the first frame that is not whole. The file was written over from its
// start again and again, so the rest is left from an earlier pass.
func readAhead(path string) (entries []Entry, _ error) {
	frames, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for len(frames) > aheadHeaderSize {
		stampEnd := aheadHeaderSize + int64(frames[0])
		end := stampEnd + int64(binary.LittleEndian.Uint32(frames[1:]))
		var e Entry
		if end > int64(len(frames)) || !e.setOperation(frames[stampEnd:end], frames[aheadHeaderSize:stampEnd]) || e.AppliedAt == nil {
			break
		}
		entries, frames = append(entries, e), frames[end:]
	}
	return entries, nil
}

// fields reads varints and byte strings, and remembers if one was not whole.
type fields struct {
	rest   []byte
	failed bool
}

func (f *fields) number() uint64 {
	number, size := binary.Uvarint(f.rest)
	if size <= 0 {
		f.failed = true
		return 0
	}
	f.rest = f.rest[size:]
	return number
}

func (f *fields) bytes() (data []byte) {
	length := f.number()
	if length > uint64(len(f.rest)) {
		f.failed = true
		return nil
	}
	data, f.rest = f.rest[:length], f.rest[length:]
	return data
}
