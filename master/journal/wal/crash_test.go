package wal_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/master/journal/wal"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

// model is what a log means: every entry since the first, whether in the snapshot or not.
type model struct {
	state   raftpb.HardState
	entries []raftpb.Entry
}

// lines is also the content of the test's snapshots.
func lines(entries []raftpb.Entry) string {
	var text strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&text, "%d %d %s\n", e.Index, e.Term, e.Data)
	}
	return text.String()
}

func (m model) String() string { return fmt.Sprintln(m.state) + lines(m.entries) }

// meaning is model.String for what a disk holds.
func meaning(t *testing.T, disk wal.Dir, contents wal.Contents) string {
	var snapshot strings.Builder
	if contents.Snapshot.Index > 0 {
		require.NoError(t, wal.ReadSnapshot(disk, func(r io.Reader) error {
			_, err := io.Copy(&snapshot, r)
			return err
		}))
	}
	return fmt.Sprintln(contents.State) + snapshot.String() + lines(contents.Entries)
}

// workload uses a log at random, as Raft would.
type workload struct {
	random *rand.Rand
	disk   *waltest.Disk
	log    *wal.Log
	// possible is what a power cut may leave: the model at the last sync, and all since.
	possible []model
}

func newWorkload(t *testing.T, seed uint64) *workload {
	w := &workload{random: rand.New(rand.NewPCG(seed, 0)), possible: []model{{}}}
	w.disk, w.log = newLog(t)
	return w
}

func (w *workload) current() model { return w.possible[len(w.possible)-1] }

// synced notes that all is durable, unless the call has failed.
func (w *workload) synced(err error) error {
	if err == nil {
		w.possible = []model{w.current()}
	}
	return err
}

func (w *workload) run(steps int) (err error) {
	for step := 0; step < steps && err == nil; step++ {
		switch choice := w.random.IntN(20); {
		case choice < 13:
			err = w.append()
		case choice < 16:
			err = w.synced(w.log.Sync())
		case choice < 18:
			err = w.compact()
		case choice < 19:
			err = w.install()
		default:
			err = w.reopen()
		}
	}
	return err
}

// extend adds entries of the model's term, of which some are larger than a segment.
func (w *workload) extend(m model, count int) model {
	m.entries = slices.Clone(m.entries)
	for range count {
		size := w.random.IntN(60)
		if w.random.IntN(40) == 0 {
			size += segmentSize
		}
		data := fmt.Appendf(nil, "%x%s", w.random.Uint32(), strings.Repeat(".", size))
		m.entries = append(m.entries, raftpb.Entry{Index: uint64(len(m.entries) + 1), Term: m.state.Term, Data: data})
	}
	return m
}

func (w *workload) append() error {
	m := w.current()
	if m.state.Term == 0 || w.random.IntN(5) == 0 { // a new leader replaces some uncommitted entries
		m.state.Term, m.state.Vote = m.state.Term+1, w.random.Uint64()
		m.entries = m.entries[:int(m.state.Commit)+w.random.IntN(len(m.entries)-int(m.state.Commit)+1)]
	}
	kept := len(m.entries)
	m = w.extend(m, 1+w.random.IntN(3))
	if w.random.IntN(3) == 0 {
		m.state.Commit += w.random.Uint64N(uint64(len(m.entries)) - m.state.Commit + 1)
	}
	w.possible = append(w.possible, m)
	return w.log.Append(m.state, m.entries[kept:])
}

func (w *workload) stage(entries []raftpb.Entry) (*wal.Staged, error) {
	last := entries[len(entries)-1]
	return stage(w.disk, wal.Position{Index: last.Index, Term: last.Term}, lines(entries))
}

func (w *workload) compact() error {
	m := w.current()
	if err := w.synced(w.log.Sync()); err != nil || m.state.Commit == 0 {
		return err
	}
	staged, err := w.stage(m.entries[:m.state.Commit])
	if err != nil {
		return err
	}
	return w.log.Compact(staged)
}

// install takes a snapshot from a new leader, which may end before or after this log does.
func (w *workload) install() error {
	m := w.current()
	m.entries, m.state = m.entries[:m.state.Commit], raftpb.HardState{Term: m.state.Term + 1}
	m = w.extend(m, 1+w.random.IntN(10))
	m.state.Commit = uint64(len(m.entries))
	staged, err := w.stage(m.entries)
	if err != nil {
		return err
	}
	w.possible = append(w.possible, m)
	return w.synced(w.log.Install(staged))
}

// reopen follows a clean stop or a kill.
func (w *workload) reopen() (err error) {
	if w.random.IntN(2) == 0 {
		if err := w.synced(w.log.Close()); err != nil {
			return err
		}
	}
	w.log, _, err = wal.Open(w.disk)
	return w.synced(err)
}

// check opens a disk, and requires one of the possible models. What it finds must be durable,
// and the log must go on from there.
func (w *workload) check(t *testing.T, disk *waltest.Disk) {
	log, contents, err := wal.Open(disk)
	require.NoError(t, err)
	found := meaning(t, disk, contents)
	require.True(t, slices.ContainsFunc(w.possible, func(m model) bool { return m.String() == found }), "found:\n%s\nsynced:\n%s", found, w.possible[0])
	require.Equal(t, contents, reopened(t, disk.PowerCut(never)))

	next := raftpb.Entry{Index: contents.Snapshot.Index + uint64(len(contents.Entries)) + 1, Term: contents.State.Term, Data: []byte("next")}
	require.NoError(t, log.Append(contents.State, []raftpb.Entry{next}))
	require.NoError(t, log.Sync())
	require.Equal(t, append(contents.Entries, next), reopened(t, disk.PowerCut(never)).Entries)
}

func TestPowerCutBeforeEveryCall(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w, luck := newWorkload(t, seed), rand.New(rand.NewPCG(seed, 1))
			w.disk.Intercept(func(waltest.Call) error {
				for _, share := range []float64{0, 0.5, 0.9, 1} {
					w.check(t, w.disk.PowerCut(func() bool { return luck.Float64() < share }))
				}
				return nil
			})
			require.NoError(t, w.run(80))
		})
	}
}

// After the failure the process starts again, and then the power is cut.
func TestFailureOfEveryCall(t *testing.T) {
	for seed := range uint64(4) {
		for _, errno := range []error{syscall.EIO, syscall.ENOSPC} {
			for nth, reached := 0, true; reached; nth++ {
				w, calls := newWorkload(t, seed), 0
				w.disk.Intercept(func(waltest.Call) error {
					if calls++; calls == nth+1 {
						return errno
					}
					return nil
				})
				if err := w.run(60); err != nil {
					require.ErrorIs(t, err, errno, "seed %d, call %d", seed, nth)
				}
				reached = calls > nth
				w.disk.Intercept(nil)
				w.check(t, w.disk.PowerCut(never))
				w.check(t, w.disk)
			}
		}
	}
}
