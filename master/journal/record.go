package journal

import (
	"bytes"
	"encoding/binary"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// stamp is stored with a record, in Raft's extensions, after a checksum of both.
// It says when the record may take effect.
type stamp struct {
	Term    uint64  // if not 0, only in that term
	Changes *uint64 // if set, only at that count of the catalog's changes: see ahead
}

const sumSize = 8

func (s stamp) on(record []byte) []byte {
	fields := binary.AppendUvarint(make([]byte, sumSize, sumSize+2*binary.MaxVarintLen64), s.Term)
	if s.Changes != nil {
		fields = binary.AppendUvarint(fields, *s.Changes)
	}
	binary.LittleEndian.PutUint64(fields, xxh3.HashSeed(record, xxh3.Hash(fields[sumSize:])))
	return fields
}

// check refuses a record that is damaged, or of another format.
func check(record *raft.Log) (s stamp, _ error) {
	if record.Type != raft.LogCommand {
		return s, nil
	}
	if len(record.Extensions) > sumSize {
		fields := bytes.NewReader(record.Extensions[sumSize:])
		s.Term, _ = binary.ReadUvarint(fields) // damage fails the checksum below
		if changes, err := binary.ReadUvarint(fields); err == nil {
			s.Changes = &changes
		}
	}
	if len(record.Data) == 0 || len(record.Extensions) > 0 && !bytes.Equal(record.Extensions, s.on(record.Data)) {
		return s, block.ErrCorrupt.Errorf("record %d of the catalog's log is damaged", record.Index)
	}
	return s, catalog.CheckRecordFormat(record.Data)
}
