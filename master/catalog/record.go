package catalog

import (
	"bytes"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// Format is the first byte of a journal record. A Txn follows it, in msgpack.
const Format = 2

// EncodeRecord returns the journal record of a transaction. It refuses one that is
// not valid, with the error that Apply would give.
func EncodeRecord(txn *Txn) ([]byte, error) {
	const typicalSize = 256
	if err := txn.validate(); err != nil {
		return nil, err
	}
	record := bytes.NewBuffer(append(make([]byte, 0, typicalSize), Format))
	err := codec.Encode(record, txn)
	return record.Bytes(), err
}

// DecodeRecord returns the transaction in a journal record, of this format or the
// released one. If it fails, the master must stop: a catalog that went on without the
// record would take live versions for garbage.
func DecodeRecord(record []byte) (*Txn, error) {
	if err := CheckRecordFormat(record); err != nil {
		return nil, err
	}
	if record[0] == releasedRecordFormat {
		return decodeReleasedRecord(record[1:])
	}
	txn, err := codec.Unmarshal[Txn](record[1:])
	if err != nil {
		return nil, err
	}
	// The record's author found it valid. So a later build wrote it, and allows a value
	// that this one does not, such as a new type of file. Apply would only refuse it,
	// and this catalog would silently differ from the author's.
	if err := txn.validate(); err != nil {
		return nil, errUnknownRecord(err)
	}
	return &txn, nil
}

// CheckRecordFormat refuses a record whose format this build cannot read. It looks
// only at the first byte.
func CheckRecordFormat(record []byte) error {
	if len(record) == 0 {
		return block.ErrCorrupt.Errorf("a record of the catalog is empty")
	}
	if format := record[0]; format != Format && format != releasedRecordFormat {
		return block.ErrRefused.Errorf("the catalog has format %d, and this blockfs reads formats %d to %d", format, releasedRecordFormat, Format)
	}
	return nil
}

func errUnknownRecord(cause error) error {
	return block.ErrRefused.Errorf("its operation is unknown to this blockfs: %v", cause)
}

// RefuseUnknownFields implements codec.Strict. Applied without one of its fields, a
// transaction would make another catalog than its author meant. Masters of two builds must
// agree on what it does, so a field that changes its outcome must not be optional.
func (*Txn) RefuseUnknownFields() {}

// RefuseUnknownFields does the same for an operation that a message carries on its own.
func (*Op) RefuseUnknownFields() {}
