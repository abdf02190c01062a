package wal_test

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/raft/v3/raftpb"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/journal/wal"
	"github.com/blockfs/blockfs/master/journal/wal/waltest"
)

const (
	segmentSize  = 1 << 10
	firstSegment = "segment-0000000001"
)

var termOne = raftpb.HardState{Term: 1}

func never() bool  { return false }
func always() bool { return true }

func newLog(t *testing.T) (*waltest.Disk, *wal.Log) {
	disk := waltest.New(segmentSize)
	require.NoError(t, wal.Create(disk, wal.Contents{Owner: "owner"}, nil))
	log, _, err := wal.Open(disk)
	require.NoError(t, err)
	return disk, log
}

func reopened(t *testing.T, disk wal.Dir) wal.Contents {
	log, contents, err := wal.Open(disk)
	require.NoError(t, err)
	require.NoError(t, log.Close())
	return contents
}

func stage(disk wal.Dir, at wal.Position, content string) (*wal.Staged, error) {
	return wal.Stage(disk, wal.Snapshot{Position: at}, func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	})
}

func entry(index int) raftpb.Entry {
	return raftpb.Entry{Index: uint64(index), Term: 1, Data: fmt.Appendf(nil, "entry %03d", index)}
}

func appendEntries(log *wal.Log, first, last int, sync bool) error {
	for index := first; index <= last; index++ {
		if err := log.Append(termOne, []raftpb.Entry{entry(index)}); err != nil {
			return err
		}
		if sync {
			if err := log.Sync(); err != nil {
				return err
			}
		}
	}
	return nil
}

// overwrite changes the first place in a file that has some bytes.
func overwrite(t *testing.T, disk wal.Dir, name string, old, replacement []byte) {
	file, err := disk.Open(name, os.O_RDWR)
	require.NoError(t, err)
	data, err := io.ReadAll(io.NewSectionReader(file, 0, 1<<20))
	require.NoError(t, err)
	_, err = file.WriteAt(replacement, int64(bytes.Index(data, old)))
	require.NoError(t, err)
}

func count(t *testing.T, disk wal.Dir, prefix string) int {
	names, err := disk.List()
	require.NoError(t, err)
	return len(slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, prefix) }))
}

func TestAppendIsOneWriteAndSyncOfNothingIsFree(t *testing.T) {
	disk, log := newLog(t)
	var calls []waltest.Call
	disk.Intercept(func(call waltest.Call) error { calls = append(calls, call); return nil })
	require.NoError(t, log.Append(termOne, []raftpb.Entry{entry(1), entry(2)}))
	require.NoError(t, log.Append(termOne, nil))
	require.NoError(t, log.Sync())
	require.NoError(t, log.Sync())
	require.Equal(t, []waltest.Call{waltest.Write, waltest.SyncFile}, calls)
}

func TestLogEndsAtItsFirstTornFrame(t *testing.T) {
	disk, log := newLog(t)
	require.NoError(t, appendEntries(log, 1, 3, true))
	require.NoError(t, appendEntries(log, 4, 8, false))
	overwrite(t, disk, firstSegment, entry(5).Data, []byte{0})

	log, contents, err := wal.Open(disk)
	require.NoError(t, err)
	require.Len(t, contents.Entries, 4)
	// This ends where the frame of entry 6 starts, which must not come back.
	other := raftpb.Entry{Index: 5, Term: 1, Data: []byte("other 005")}
	require.NoError(t, log.Append(termOne, []raftpb.Entry{other}))
	require.Equal(t, append(contents.Entries, other), reopened(t, disk).Entries)
}

func TestDamageIsNotTakenForATornTail(t *testing.T) {
	for name, c := range map[string]struct {
		entries, damaged int
		salvageable      bool
	}{
		"in the last segment":             {entries: 8, damaged: 5, salvageable: true},
		"in the last frame after a close": {entries: 8, damaged: 8, salvageable: true},
		"in an earlier segment":           {entries: 50, damaged: 5},
	} {
		t.Run(name, func(t *testing.T) {
			disk, log := newLog(t)
			require.NoError(t, appendEntries(log, 1, c.entries, true))
			require.NoError(t, log.Close())
			overwrite(t, disk, firstSegment, entry(c.damaged).Data, []byte{0})
			_, _, err := wal.Open(disk)
			require.ErrorIs(t, err, block.ErrCorrupt)
			require.ErrorContains(t, err, firstSegment)

			contents, err := wal.Salvage(disk)
			if c.salvageable {
				require.NoError(t, err)
				require.Len(t, contents.Entries, c.damaged-1)
			} else {
				require.ErrorIs(t, err, block.ErrCorrupt)
			}
		})
	}
}

func TestMissingFileIsNoticed(t *testing.T) {
	disk, log := newLog(t)
	require.NoError(t, appendEntries(log, 1, 100, true))
	require.NoError(t, log.Commit(30))
	staged, err := stage(disk, wal.Position{Index: 30, Term: 1}, "state")
	require.NoError(t, err)
	require.NoError(t, log.Compact(staged))
	require.NoError(t, log.Close())
	require.Len(t, reopened(t, disk).Entries, 70)

	for _, name := range []string{"snapshot", "segment-0000000002", "segment-0000000003"} {
		lacking := disk.PowerCut(always)
		require.NoError(t, lacking.Remove(name))
		_, _, err := wal.Open(lacking)
		require.ErrorIs(t, err, block.ErrCorrupt, name)
	}
}

func TestDamagedSnapshotIsNotRead(t *testing.T) {
	disk, log := newLog(t)
	staged, err := stage(disk, wal.Position{Index: 1, Term: 1}, "the state")
	require.NoError(t, err)
	require.NoError(t, log.Install(staged))
	overwrite(t, disk, "snapshot", []byte("the state"), []byte("T"))
	require.ErrorIs(t, wal.ReadSnapshot(disk, nil), block.ErrCorrupt)
}

func TestOlderSnapshotDoesNotReplaceALaterOne(t *testing.T) {
	disk, log := newLog(t)
	require.NoError(t, appendEntries(log, 1, 3, true))
	own, err := stage(disk, wal.Position{Index: 2, Term: 1}, "own")
	require.NoError(t, err)
	leaders, err := stage(disk, wal.Position{Index: 9, Term: 2}, "leader's")
	require.NoError(t, err)
	require.NoError(t, log.Install(leaders))
	require.NoError(t, log.Compact(own))
	require.Zero(t, count(t, disk, "unfinished"))
	require.Equal(t, leaders.Position, reopened(t, disk).Snapshot.Position)
}

func TestLaterFormatIsRefusedByName(t *testing.T) {
	disk, _ := newLog(t)
	overwrite(t, disk, firstSegment, []byte("blockfs"), []byte("blockfs\x03"))
	_, _, err := wal.Open(disk)
	require.ErrorIs(t, err, block.ErrRefused)
	require.ErrorContains(t, err, "has format 3")
}

func TestFailedSyncFailsAllThatFollows(t *testing.T) {
	disk, log := newLog(t)
	require.NoError(t, appendEntries(log, 1, 1, false))
	disk.Intercept(func(waltest.Call) error { return syscall.EIO })
	require.ErrorIs(t, log.Sync(), syscall.EIO)
	disk.Intercept(nil)
	require.ErrorIs(t, log.Sync(), syscall.EIO)
	require.ErrorIs(t, appendEntries(log, 2, 2, false), syscall.EIO)
}

func TestFullDiskUsesTheSparesAndStillOpens(t *testing.T) {
	disk, log := newLog(t)
	disk.SetFree(0)
	last := 0
	for ; !log.Exhausted(); last++ {
		require.NoError(t, appendEntries(log, last+1, last+1, true))
	}
	require.Equal(t, 5, count(t, disk, "segment"))
	_, err := stage(disk, wal.Position{Index: 1, Term: 1}, "state")
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.Zero(t, count(t, disk, "unfinished"))

	log, contents, err := wal.Open(disk)
	require.NoError(t, err)
	require.Len(t, contents.Entries, last)
	require.True(t, log.Exhausted())
	require.NoError(t, appendEntries(log, last+1, last+10, true), "the last segment is left")

	disk.SetFree(10 * segmentSize)
	log.Refill()
	require.False(t, log.Exhausted())
	require.Equal(t, 4, count(t, disk, "spare"))
}

func TestFrameLargerThanASegmentFitsOnAFullDisk(t *testing.T) {
	disk, log := newLog(t)
	disk.SetFree(0)
	large := []raftpb.Entry{{Index: 1, Term: 1, Data: make([]byte, 2*segmentSize)}}
	require.NoError(t, log.Append(termOne, large))
	require.Equal(t, large, reopened(t, disk).Entries)
}

func TestCreateWritesAllThatItIsGiven(t *testing.T) {
	for name, disk := range map[string]wal.Dir{"memory": waltest.New(segmentSize), "real": wal.Path(t.TempDir())} {
		given := wal.Contents{Owner: "owner", State: raftpb.HardState{Term: 3, Vote: 7, Commit: 60}}
		given.Snapshot = wal.Snapshot{Position: wal.Position{Index: 10, Term: 1}, Members: []byte("members")}
		for index := 11; index <= 100; index++ {
			given.Entries = append(given.Entries, entry(index))
		}
		require.NoError(t, wal.Create(disk, given, func(io.Writer) error { return nil }), name)
		found := reopened(t, disk)
		given.Snapshot.Size = found.Snapshot.Size
		require.Equal(t, given, found, name)

		require.NoError(t, wal.Remove(disk))
		require.Zero(t, count(t, disk, ""))
	}
}
