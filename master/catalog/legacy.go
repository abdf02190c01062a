package catalog

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// This file reads what the release wrote, and turns it into the current types. Nothing
// writes these formats any more. Where a struct below uses a current type, that type
// has only gained fields since, and the files in testdata keep it so.

const (
	// releasedRecordFormat has one operation in a record, with no Observed.
	releasedRecordFormat = 1
	// releasedSnapshotFormat differs from the current one in its header. Its entries are
	// packed in the same way, and use fewer of the flags.
	releasedSnapshotFormat = 2
)

type releasedRecord struct {
	ID   uint64
	Time int64

	Create      *releasedCreate
	Remove      *Remove
	RemoveGroup *RemoveGroup
	Rename      *Rename
	SetAttr     *SetAttr
	SetXattr    *SetXattr
	SetLevel    *SetLevel
	SetPin      *SetPin
	SetTTL      *SetTTL
	Prepare     *Prepare
	Resolve     *Resolve `msgpack:"Settle"`
	MarkSynced  *MarkSynced
	Start       *Start
	Forget      *Forget
}

type releasedCreate struct {
	At       Key
	Ino      block.Ino
	Mode     uint32
	UID, GID uint32
	Target   string
	Empty    bool
	FirstPut bool `msgpack:"Unborn"`
}

// RefuseUnknownFields implements codec.Strict.
func (*releasedRecord) RefuseUnknownFields() {}

// decodeReleasedRecord does not validate the operation. The release logged invalid
// ones too, and then refused them, as Apply does again.
func decodeReleasedRecord(data []byte) (*Txn, error) {
	r, err := codec.Unmarshal[releasedRecord](data)
	if err != nil {
		return nil, err
	}
	op := Op{
		Remove: r.Remove, RemoveGroup: r.RemoveGroup, Rename: r.Rename,
		SetAttr: r.SetAttr, SetXattr: r.SetXattr, SetLevel: r.SetLevel, SetPin: r.SetPin, SetTTL: r.SetTTL,
		Prepare: r.Prepare, Resolve: r.Resolve, MarkSynced: r.MarkSynced, Start: r.Start, Forget: r.Forget,
	}
	if c := r.Create; c != nil {
		op.Create = &Create{At: c.At, Ino: c.Ino, Mode: c.Mode, UID: c.UID, GID: c.GID, Target: c.Target, Empty: c.Empty, FirstPut: c.FirstPut}
		if isSpecial(c.Mode) { // the release refused these, and Apply refuses a mode with no type
			op.Create.Mode = 0
		}
	}
	if op.action() == nil {
		return nil, errUnknownRecord(errUnknownOp)
	}
	txn := NewTxn(r.ID, op)
	txn.Time = r.Time
	return txn, nil
}

type releasedHeader struct {
	Cluster     block.ClusterID
	Nodes       map[block.NodeID]string
	Runs        uint64
	Recent      []uint64
	Followed    []block.Ino
	Entries     int
	Changes     uint64
	Generation  int64
	RecoveredAt uint64
	Starts      []runStart
}

// RefuseUnknownFields implements codec.Strict.
func (*releasedHeader) RefuseUnknownFields() {}

func decodeReleasedHeader(data []byte) (header, error) {
	h, err := codec.Unmarshal[releasedHeader](data)
	return header{
		Entries: h.Entries, Nodes: h.Nodes, Applied: h.Recent, TakenFiles: h.Followed,
		History: history{
			Cluster: h.Cluster, Runs: h.Runs, Changes: h.Changes,
			Generation: h.Generation, RecoveredAt: h.RecoveredAt, Starts: h.Starts,
		},
	}, err
}
