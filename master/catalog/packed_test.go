package catalog

import (
	"bytes"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
)

// The entries are drawn by reflection, so a new field fails until it is packed.
func TestAPackedEntryHoldsAllOfAnEntry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e := rapid.Make[Entry]().Draw(t, "entry")
		nilIfEmpty((*[]byte)(&e.Version.Sums))
		if e.Pending != nil {
			nilIfEmpty((*[]byte)(&e.Pending.Version.Sums))
		}
		for name, value := range e.Xattrs {
			nilIfEmpty(&value)
			e.Xattrs[name] = value
		}
		if len(e.Xattrs) == 0 {
			e.Xattrs = nil
		}
		packed := pack(&e)
		require.Equal(t, &e, packed.unpack())
		require.Equal(t, e.Ino, packed.ino())
		for size := range len(packed) {
			require.Error(t, packed[:size].unpackTo(new(Entry)), "cut to %d bytes", size)
		}
		require.ErrorIs(t, (packed + "\x00").unpackTo(new(Entry)), errMalformed)

		nameless, err := unpackInode(packInode(&e.Inode, e.Ino), e.Ino)
		require.NoError(t, err)
		require.Equal(t, &e.Inode, nameless)
	})
}

func nilIfEmpty(data *[]byte) {
	if len(*data) == 0 {
		*data = nil
	}
}

// withFlag returns a packed entry with one more of its inode's flags set, as a later
// build would write it.
func withFlag(e *Entry, bit int) packedEntry {
	inode := coder{in: string(packInode(&e.Inode, e.Ino))}
	var flags uint64
	number(&inode, &flags, 0)
	later := coder{out: []byte(direntOf(e))}
	number(&later, new(flags|1<<bit), 0)
	return packedEntry(later.out) + packedEntry(inode.in)
}

func direntOf(e *Entry) packedEntry {
	return packedEntry(strings.TrimSuffix(string(pack(e)), string(packInode(&e.Inode, e.Ino))))
}

const optionalFlag, firstUnusedFlag = 9, 15

var sampleFile = &Entry{Dirent{Parent: block.Root, Name: "file", Ino: 2}, Inode{Mode: syscall.S_IFREG, UID: 7, SyncedDraft: "a"}}

func TestOptionalFieldsOfAnInodeAreSkipped(t *testing.T) {
	later := coder{out: []byte(withFlag(sampleFile, optionalFlag))}
	later.text(new("fields of a later build"))
	_, e, err := Unpack(append([]byte{1}, later.out...))
	require.NoError(t, err)
	require.Equal(t, sampleFile, e)
}

func TestSnapshotWithAnEntryOfALaterBuildIsRefused(t *testing.T) {
	for name, packed := range map[string]packedEntry{
		"an unknown flag": withFlag(sampleFile, firstUnusedFlag),
	} {
		t.Run(name, func(t *testing.T) {
			later := &Snapshot{header: header{Entries: 1}, dirents: newDirentTable()}
			later.dirents.put(packed)
			var encoded bytes.Buffer
			require.NoError(t, later.Encode(&encoded))
			err := New().Restore(&encoded)
			require.ErrorIs(t, err, block.ErrRefused)
			require.ErrorContains(t, err, "unknown to this blockfs")
		})
	}
}
