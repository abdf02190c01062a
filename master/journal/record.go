package journal

import (
	"encoding/binary"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// maxRecord leaves room in one of wire's frames for the rest of Raft's message.
const maxRecord = wire.MaxFrame - 64<<10

// record is the data of an ordinary entry. It is stored as its kind, then changes as a varint,
// and then the transaction. An entry with no data at all has no effect.
type record struct {
	kind recordKind
	// changes is how many changes the author's catalog had had. A catalog that has had fewer
	// has refused a transaction that once succeeded, and so is not the same catalog.
	changes uint64
	txn     []byte // as the catalog encodes it; empty in a record that only checks the count
}

type recordKind byte

const (
	// plainRecord may be refused by the catalog, like a second mkdir, and then is on every replay.
	plainRecord recordKind = 1
	// appliedRecord comes from the migration of a lone master that had applied it before it
	// logged it. It succeeded at exactly that count of changes. A snapshot from before its
	// index may already include it.
	appliedRecord recordKind = 2
)

func (r record) encode() []byte {
	data := append(make([]byte, 0, 1+binary.MaxVarintLen64+len(r.txn)), byte(r.kind))
	return append(binary.AppendUvarint(data, r.changes), r.txn...)
}

// decodeRecord refuses a record of a format that this program does not know.
func decodeRecord(data []byte) (record, error) {
	kind := recordKind(data[0])
	changes, size := binary.Uvarint(data[1:])
	if kind != plainRecord && kind != appliedRecord || size <= 0 {
		return record{}, block.ErrRefused.Errorf("a record of kind %d is unknown to this blockfs", kind)
	}
	r := record{kind, changes, data[1+size:]}
	if len(r.txn) == 0 {
		return r, nil
	}
	return r, catalog.CheckRecordFormat(r.txn)
}
