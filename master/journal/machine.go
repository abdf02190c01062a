package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// ErrReplay marks the failure of a journal that has a record which it cannot
// understand or apply. Opening it again would meet the same record.
var ErrReplay = errors.New("cannot replay the catalog's journal")

// machine is the catalog as raft sees it. A record that it cannot replay breaks the
// journal: going on without it would make live versions look like garbage.
type machine struct {
	catalog *catalog.Catalog
	log     *logStore
	// sync puts all that the catalog has into the log, on disk.
	sync func() error
}

func (m *machine) Apply(record *raft.Log) any {
	if err := context.Cause(m.log.intact); err != nil {
		return catalog.Result{Err: errNotServed(err)}
	}
	result, err := m.replay(record)
	if err != nil {
		m.log.fail(fmt.Errorf("%w: record %d: %w", ErrReplay, record.Index, err))
		return catalog.Result{Err: errNotServed(err)}
	}
	return result
}

// replay fails if the catalog is not what the record's author meant it to become. An
// operation that is merely refused, such as a second mkdir, has that as its result.
func (m *machine) replay(record *raft.Log) (none catalog.Result, _ error) {
	stamped, err := check(record)
	if err != nil {
		return none, err
	}
	if stamped.Changes != nil {
		if changes := m.catalog.Mark().Changes; *stamped.Changes < changes {
			return none, nil // it was applied ahead
		} else if *stamped.Changes > changes {
			return none, block.ErrCorrupt.Errorf("it follows change %d, and the catalog has only %d", *stamped.Changes, changes)
		}
	}
	op, err := catalog.DecodeRecord(record.Data)
	if err != nil {
		return none, err
	}
	if stamped.Term != 0 && stamped.Term != record.Term {
		// It was logged in another term than it was made in. Another master may have
		// granted leases on its names in between.
		return catalog.Result{Err: errNotServed(raft.ErrLeadershipLost)}, nil
	}
	result := m.catalog.Apply(op)
	if stamped.Changes != nil && m.catalog.Mark().Changes == *stamped.Changes { // only those that succeeded are logged with a count
		return none, errNoLongerApplies(result.Err)
	}
	return result, nil
}

func errNoLongerApplies(cause error) error {
	return block.ErrCorrupt.Errorf("its operation once changed the catalog, and now does not: %v", cmp.Or(cause, errors.New("it is a repeat")))
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{m.catalog.Snapshot(), m.sync}, context.Cause(m.log.intact)
}

func (m *machine) Restore(r io.ReadCloser) error {
	err := m.catalog.Restore(r)
	if err != nil {
		m.log.fail(fmt.Errorf("read a snapshot: %w", err))
	}
	return err
}

type snapshot struct {
	*catalog.Snapshot
	sync func() error
}

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	// A log that ended before its snapshot could not be appended to, and one that
	// lacked a change could not be replayed by another master.
	err := s.sync()
	if err == nil {
		err = s.Encode(sink)
	}
	if err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (snapshot) Release() {}
