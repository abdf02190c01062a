package migrate

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/bbolt"
)

// lockTimeout bounds the wait for a database that a running node has open.
const lockTimeout = time.Second

// Journal is all that a journal of format 1 holds.
type Journal struct {
	ID       string // "" if it was never given one
	Term     uint64
	Vote     string // in that term, or ""
	Snapshot Snapshot
	Entries  []Entry // those that follow the snapshot
	// Unlogged are the operations in the file of a lone master, with no index or term. Each
	// counts only if the catalog has had exactly AppliedAt changes when its turn comes.
	Unlogged []Entry
}

// Member is a master's journal in the group.
type Member struct {
	ID    string
	Voter bool
}

// Read reads the journal in a directory, and changes nothing.
func Read(dir string) (*Journal, error) {
	j := &Journal{}
	segments, err := j.readDatabase(databasePath(dir))
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", databasePath(dir), err)
	}
	if j.Snapshot, err = findSnapshot(filepath.Join(dir, snapshotsDir)); err != nil {
		return nil, err
	}
	for _, segment := range segments {
		entries, err := segment.read(filepath.Join(dir, logDir), j.Snapshot.Index)
		if err != nil {
			return nil, err
		}
		j.Entries = append(j.Entries, entries...)
	}
	if err := j.joinLogToSnapshot(); err != nil {
		return nil, errDamaged(filepath.Join(dir, logDir), err.Error())
	}
	j.Unlogged, err = readAhead(filepath.Join(dir, aheadName))
	return j, err
}

func (j *Journal) readDatabase(path string) (segments []segment, _ error) {
	db, err := bbolt.Open(path, 0, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		stable, meta := tx.Bucket([]byte("stable")), tx.Bucket([]byte("wal-meta"))
		if stable == nil || meta == nil {
			return errDamaged(path, "it lacks a bucket")
		}
		number := func(key string) uint64 { // 0 if it was never set
			return binary.LittleEndian.Uint64(slices.Concat(stable.Get([]byte(key)), make([]byte, 8)))
		}
		j.ID, j.Term = string(stable.Get([]byte("JournalID"))), number("CurrentTerm")
		if number("LastVoteTerm") == j.Term {
			j.Vote = string(stable.Get([]byte("LastVoteCand")))
		}
		if list := meta.Get([]byte("m")); list != nil {
			return json.Unmarshal(list, &struct{ Segments *[]segment }{&segments})
		}
		return nil
	})
	return segments, err
}

// joinLogToSnapshot takes entries from the snapshot's last on, and leaves those that follow it.
func (j *Journal) joinLogToSnapshot() error {
	if len(j.Entries) > 0 && j.Entries[0].Index == j.Snapshot.Index {
		if j.Entries[0].Term == j.Snapshot.Term {
			j.Entries = j.Entries[1:]
		} else { // a crash came between installing the leader's snapshot and clearing the log
			j.Entries = nil
		}
	}
	lastTerm := j.Snapshot.Term
	for i, entry := range j.Entries {
		if want := j.Snapshot.Index + 1 + uint64(i); entry.Index != want {
			return fmt.Errorf("it lacks record %d", want)
		}
		lastTerm = entry.Term
	}
	if j.Term < lastTerm { // it has only been created, and has never run
		j.Term, j.Vote = lastTerm, ""
	}
	return nil
}
