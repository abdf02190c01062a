// Package identity owns what a node remembers between runs: who it is, which cluster it
// belongs to, where it last saw its peers, and how far the catalog had got. That is
// node.json in its state directory and, on a master, known.json on each disk.
//
// Invariant: only the process that has locked a state directory writes to it.
//
// Lock order: State.saving, then State.mu. Only saving is held during a write, so a
// disk that hangs holds up nobody who reads or updates the record.
package identity

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

// Options is what a node's flags say about its identity.
type Options struct {
	Dir        string
	Join       []string
	Master     bool
	Name       string // "" for the last one, or a new one
	Host, Rack string
}

// State is a node's state directory, and the record that is to be saved there.
type State struct {
	dir      *statedir.Dir
	join     []string
	isNew    bool
	isMaster bool
	lastAddr string // where the node ran before

	saving sync.Mutex
	saved  Record

	mu     sync.Mutex
	record Record
}

// Open locks a state directory, which it creates if need be. A new identity is not saved yet.
func Open(opts Options) (*State, error) {
	dir, err := statedir.Open(opts.Dir)
	if err != nil {
		return nil, err
	}
	s, err := load(dir, opts)
	if err != nil {
		dir.Close()
	}
	return s, err
}

// Inspect is Open without the lock, and creates nothing. The State must not be saved or closed.
func Inspect(opts Options) (*State, error) {
	if _, err := statedir.Check(opts.Dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return load(&statedir.Dir{Path: opts.Dir}, opts)
}

func load(dir *statedir.Dir, opts Options) (*State, error) {
	saved, found, err := recordFile.Read(dir)
	if err != nil {
		return nil, err
	}
	record := saved
	if !found {
		record = newRecord(opts)
	}
	if !nodeIDPattern.MatchString(string(record.Node)) {
		return nil, block.ErrCorrupt.Errorf("%s/%s is damaged: %q is not a node's id", dir.Path, recordFile.Name, record.Node)
	}
	if err := record.complete(opts); err != nil {
		return nil, err
	}
	return &State{dir: dir, join: opts.Join, isNew: !found, isMaster: record.Master || opts.Master, lastAddr: saved.Addr, saved: saved, record: record}, nil
}

// Close unlocks the directory. It does not save.
func (s *State) Close() error { return s.dir.Close() }

// IsNew reports whether the directory had no identity when it was opened.
func (s *State) IsNew() bool { return s.isNew }

// IsMaster reports whether the node is a master in this run. Its record says so only
// once it is sure to stay one.
func (s *State) IsMaster() bool { return s.isMaster }

// Seeds lists where the cluster may be found: the addresses to join, then those remembered.
func (s *State) Seeds() []string { return slices.Compact(slices.Concat(s.join, s.Record().Peers)) }

// SeedsAndLastAddr adds where the node ran before. If this directory is a copy of
// another node's, the original may be there.
func (s *State) SeedsAndLastAddr() []string {
	if s.lastAddr == "" {
		return s.Seeds()
	}
	return append(s.Seeds(), s.lastAddr)
}

// Record returns the record as it is now, saved or not.
func (s *State) Record() Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.record
}

// Update changes the record, for the next Save. The change must not block.
func (s *State) Update(change func(*Record)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.record)
}

// Save writes the record, if it has changed.
func (s *State) Save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	current := s.Record()
	if reflect.DeepEqual(current, s.saved) {
		return nil
	}
	err := recordFile.Write(s.dir, current)
	if err == nil {
		s.saved = current
	}
	return err
}

// ScrubPosition implements upkeep.ScrubLog.
func (s *State) ScrubPosition() (lastPass time.Time, after block.VersionID) {
	position := s.Record().Scrub
	return position.Began, position.After
}

// SetScrubPosition implements upkeep.ScrubLog.
func (s *State) SetScrubPosition(lastPass time.Time, after block.VersionID) {
	s.Update(func(r *Record) { r.Scrub = scrubPosition{lastPass, after} })
}
