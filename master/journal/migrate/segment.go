package migrate

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A segment is a header, then frames: a type, three zeros, a length, and a payload that is
// padded to 8 bytes. A commit frame ends a batch, and has the batch's CRC-32C in place of a
// length. The first batch includes the header.
const (
	segmentHeaderSize, frameHeaderSize  = 32, 8
	entryFrame, indexFrame, commitFrame = 1, 2, 3
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// segment is what the database says of one. Only the last is not sealed, and has no MaxIndex.
// The file may hold entries outside the range, which have been deleted.
type segment struct {
	ID, BaseIndex, MinIndex, MaxIndex uint64
	SealTime                          time.Time
}

// read returns the segment's entries from an index on.
func (s segment) read(dir string, from uint64) (entries []Entry, _ error) {
	sealed := !s.SealTime.IsZero()
	if sealed && s.MaxIndex < from {
		return nil, nil
	}
	path := filepath.Join(dir, fmt.Sprintf("%020d-%016x.wal", s.BaseIndex, s.ID))
	data, err := os.ReadFile(path)
	if err != nil && (sealed || !errors.Is(err, fs.ErrNotExist)) { // the last is listed before it is made
		return nil, err
	}
	payloads := splitFrames(data, !sealed)
	if sealed {
		count := s.MaxIndex + 1 - s.BaseIndex
		if uint64(len(payloads)) < count {
			return nil, errDamaged(path, fmt.Sprintf("it ends before record %d", s.MaxIndex))
		}
		payloads = payloads[:count]
	}
	for i, payload := range payloads {
		index := s.BaseIndex + uint64(i)
		if index < max(from, s.MinIndex) {
			continue
		}
		entry, ok := decodeEntry(payload)
		if !ok || entry.Index != index {
			return nil, errDamaged(path, fmt.Sprintf("record %d is bad", index))
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// splitFrames returns the payloads of the entries in whole batches. A power cut can have torn
// any batch of the last segment, so that one ends at the first that fails its checksum.
func splitFrames(data []byte, mayBeTorn bool) (payloads [][]byte) {
	var batch [][]byte
	for start, at := 0, segmentHeaderSize; at+frameHeaderSize <= len(data); {
		kind, value := data[at], binary.LittleEndian.Uint32(data[at+4:])
		body := at + frameHeaderSize
		switch {
		case (kind == entryFrame || kind == indexFrame) && int64(value) <= int64(len(data)-body):
			if kind == entryFrame {
				batch = append(batch, data[body:][:value])
			}
			at = body + (int(value)+7)&^7
		case kind == commitFrame && (!mayBeTorn || value == crc32.Checksum(data[start:at], castagnoli)):
			payloads, batch = append(payloads, batch...), nil
			start, at = body, body
		default:
			return payloads
		}
	}
	return payloads
}
