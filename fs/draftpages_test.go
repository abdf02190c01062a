package fs

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/closes"
)

const writingThread, otherThread = 1, 2

// openCached makes a file of three pages, and opens it to read and write.
func (f fixture) openCached() openFile {
	f.put("db", strings.Repeat("a", 3*int(pageSize)))
	file := f.open(f.lookup("db").NodeId, syscall.O_RDWR)
	f.t.Cleanup(file.close)
	return file
}

func (o openFile) headerOf(thread uint32) fuse.InHeader {
	header := *o.header(o.inode)
	header.Pid = thread
	return header
}

// fill reads a page into the page cache.
func (o openFile) fill(thread uint32, page int64) {
	in := &fuse.ReadIn{InHeader: o.headerOf(thread), Fh: o.Fh, Offset: uint64(page * pageSize), Size: uint32(pageSize)}
	_, status := o.Read(nil, in, make([]byte, pageSize))
	o.ok(status)
}

// writeDrops writes a byte to a page, and reports whether that page is dropped before the reply.
func (o openFile) writeDrops(page int64) bool {
	o.server.take()
	_, status := o.Write(nil, &fuse.WriteIn{InHeader: o.headerOf(writingThread), Fh: o.Fh, Offset: uint64(page * pageSize)}, []byte("b"))
	o.ok(status)
	return strings.Contains(fmt.Sprintln(o.server.take()), fmt.Sprintf("invalidate %d at %d", o.inode, page*pageSize))
}

func TestAWriteDropsAPageThatAnotherThreadMayHaveReadMeanwhile(t *testing.T) {
	file := newFixture(t).openCached()
	file.fill(otherThread, 1)
	require.True(t, file.writeDrops(1))
	require.False(t, file.writeDrops(1), "the read was before the last write")
	file.fill(writingThread, 1)
	require.False(t, file.writeDrops(1), "the read was the writer's own")
	file.fill(otherThread, 2)
	require.False(t, file.writeDrops(1), "the read was of another page")
}

func TestAWriteIsAnsweredThoughItKeepsAPageLocked(t *testing.T) {
	file := newFixture(t).openCached()
	file.fill(otherThread, 1)
	answered := make(chan struct{})
	defer close(answered)
	file.server.beforeInvalidate.Store(new(func(part byteRange) {
		if part.offset == pageSize {
			<-answered
		}
	}))
	require.False(t, file.writeDrops(1))
}

func TestOldPagesAreGoneBeforeASecondOpenMayKeepTheCache(t *testing.T) {
	f := newFixture(t)
	first := f.openCached()
	second := f.open(first.inode, syscall.O_RDWR)
	defer second.close()
	require.Equal(t, uint32(fuse.FOPEN_KEEP_CACHE), second.OpenFlags)
	require.Contains(t, f.server.take(), fmt.Sprintf("invalidate %d at 0", first.inode))
}

// queueFunc is a kernel's queue whose requests are handled by a function.
type queueFunc func()

func (q queueFunc) RoundTrip() bool {
	q()
	return true
}

func TestReadAheadDoesNotHideALastClose(t *testing.T) {
	f := newFixture(t)
	file := f.openCached()
	var state closes.File
	rounds := 0
	barrier := closes.NewBarrier(queueFunc(func() {
		if rounds++; rounds == 1 {
			file.fill(writingThread, 0)
		} else { // the kernel has queued the release at the read's answer
			state.BeginRelease()
		}
	}), 256)
	state.Init(closes.NewJudge(barrier), 0, 1, false)
	require.True(t, closeEvidence{File: &state, handle: f.handles.file(file.Fh)}.Released())
}

func TestAReadersOpenLeavesAWritersCacheAlone(t *testing.T) {
	f := newFixture(t)
	reader := f.open(f.openCached().inode, syscall.O_RDONLY)
	defer reader.release()
	require.Equal(t, uint32(fuse.FOPEN_DIRECT_IO|fuse.FOPEN_KEEP_CACHE), reader.OpenFlags&^fuse.FOPEN_NOFLUSH)
}

func TestADraftsOwnVersionLeavesItsCacheAlone(t *testing.T) {
	f := newFixture(t)
	file := f.openCached()
	draft := f.handles.file(file.Fh).file.Draft()
	file.fill(writingThread, 0)
	base := draft.Base()
	other := f.open(file.inode, syscall.O_WRONLY|syscall.O_APPEND)
	other.write("more")
	other.close()
	require.NotEqual(t, base, draft.Base(), "the appender's close publishes the draft")
	require.False(t, file.writeDrops(0))
}

func TestACacheIsToldTheSizeThatAnotherPathHasLeft(t *testing.T) {
	f := newFixture(t)
	file := f.openCached()
	other := f.open(file.inode, syscall.O_WRONLY|syscall.O_APPEND)
	defer other.close()
	other.write("more")
	require.Contains(t, f.server.take(), fmt.Sprintf("store %d at %d", file.inode, 3*pageSize+3))
}
