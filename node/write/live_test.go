package write

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/writetest"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/store"
)

var toEdit = vfs.Access{Read: true, Write: true}

// meet runs a round now.
func meet(w *Writer, wanted demand) error {
	w.draft.mu.Lock()
	defer w.draft.mu.Unlock()
	return w.draft.live.meet(wanted)
}

func (f fixture) writeAt(w *Writer, text string, offset int64) {
	require.NoError(f.t, w.WriteAt(f.t.Context(), []byte(text), offset))
}

func (f fixture) requireOpen(file block.Ino, want bool) {
	f.t.Helper()
	isOpen, err := f.IsOpen(f.t.Context(), file)
	require.NoError(f.t, err)
	require.Equal(f.t, want, isOpen)
}

// kernelsFile has the test write a draft's file as the kernel would.
func (f fixture) kernelsFile(w *Writer) (file *os.File) {
	require.True(f.t, w.OfferPassthrough(func(backing *os.File) bool {
		var err error
		file, err = os.OpenFile(fmt.Sprint("/proc/self/fd/", backing.Fd()), os.O_WRONLY, 0)
		return err == nil
	}))
	f.t.Cleanup(func() { file.Close() })
	return file
}

// overtake publishes a synced version of a writer's file, as another node might.
func (f fixture) overtake(w *Writer, text string) {
	t := f.t
	_, err := f.publisher.Republish(t.Context(), publish.Republication{
		Over: w.draft.base.entry(), Mode: publish.Shared, Fsynced: true,
		Create: func(spec store.Spec) (*store.Writer, error) {
			copied, err := f.publisher.Store.Create(spec)
			require.NoError(t, err)
			return copied, copied.WriteAt([]byte(text), 0)
		},
	})
	require.NoError(t, err)
}

func TestNewReaderDoesNotShareADraftThatLacksAnotherNodesSyncedBytes(t *testing.T) {
	f := newFixture(t)
	file := f.file("log", "a")
	w := f.open(file, toAppend)
	w.draft.live.schedule.stop()
	f.append(w, "b")
	r, err := f.OpenReader(t.Context(), file)
	require.NoError(t, err)
	r.Close()
	f.overtake(w, "ac")
	_, err = f.OpenReader(t.Context(), file)
	require.ErrorIs(t, err, ErrNoDraft)
	w.Discard()
}

func TestAppenderHoldsNoTurnBetweenWritesAndIsOpenUntilItsClose(t *testing.T) {
	f := newFixture(t)
	file := f.file("log", "a")
	w := f.open(file, toAppend)
	f.append(w, "b")
	require.NoError(t, meet(w, routine))
	f.require(w, unchanged, "ab")
	f.requireOpen(file, true)
	w.Close()
	f.requireOpen(file, false)
}

func TestOnlyGrowthIsPublishedUnasked(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", "ab"), toEdit)
	f.writeAt(w, "c", 2)
	require.NoError(t, meet(w, routine))
	f.require(w, changed, "abc")
	f.writeAt(w, "A", 0)
	f.writeAt(w, "d", 3)
	require.NoError(t, meet(w, routine|lookedUp))
	f.require(w, changed, "abc")
	w.Close()
	f.require(w, ended, "Abcd")
	f.requireOpen(w.draft.file, false)
}

func TestRewriteIsPublishedForNoDemandBeforeItsFsync(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", "old"), toRewrite)
	f.writeAt(w, "new", 0)
	require.NoError(t, meet(w, routine|lookedUp|syncedRead|turnWanted))
	f.require(w, changed, "old")
	_, err := w.draft.Sync(t.Context())
	require.NoError(t, err)
	require.NoError(t, meet(w, syncedRead))
	f.require(w, changed, "new")
	w.Close()
}

type lockHolder struct{ inProcess }

func (lockHolder) HoldsLocks() bool { return true }

func TestJournalOfALockHolderIsNotPublishedUnasked(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("db-journal", ""), toEdit)
	w.SetCloseEvidence(lockHolder{})
	f.writeAt(w, "page", 0)
	require.NoError(t, meet(w, routine|lookedUp))
	f.require(w, changed, "")
	w.Close()
}

func TestNothingIsPublishedUnderALostLock(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("log", "a"), toAppend)
	w.draft.live.schedule.stop()
	f.append(w, "b")
	f.master.FailNext("Check", proto.ErrLockLost)
	require.ErrorIs(t, meet(w, routine), proto.ErrLockLost)
	f.require(w, changed, "a")
	w.Close()
}

func TestCheckpointOfAKernelWrittenFileHasItsBytesOfThatMoment(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", ""), toRewrite)
	w.draft.live.schedule.stop()
	kernels, published := f.kernelsFile(w), ""
	for _, step := range []struct {
		text   string
		offset int64
		want   string
	}{{"ab", 0, "ab"}, {"c", 2, "abc"}, {"Bcd", 1, "aBcd"}, {"f", 5, "aBcd\x00f"}} {
		_, err := kernels.WriteAt([]byte(step.text), step.offset)
		require.NoError(t, err)
		f.require(w, changed, published)
		require.NoError(t, meet(w, routine))
		published = step.want
	}
	f.require(w, changed, published)
	require.NoError(t, kernels.Close())
	w.Close()
	f.require(w, ended, published)
	require.Empty(t, f.publisher.Store.KeptDrafts())
}

func TestLargeKernelWrittenFileIsCopiedOnlyForALookup(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", ""), toRewrite)
	require.NoError(t, f.kernelsFile(w).Truncate(maxUnaskedWork+1))
	require.NoError(t, meet(w, routine))
	f.require(w, changed, "")
	require.NoError(t, meet(w, lookedUp))
	require.Len(t, writetest.Published(t, f.publisher, w.draft.file), maxUnaskedWork+1)
	w.Discard()
}

func TestGrowthDoesNotReplaceAnotherWritersVersionBeforeTheClose(t *testing.T) {
	f := newFixture(t)
	file := f.file("file", "")
	w := f.open(file, toRewrite)
	f.overtake(w, "theirs")
	f.writeAt(w, "mine", 0)
	require.NoError(t, meet(w, routine))
	f.require(w, changed, "theirs")
	w.Close()
	f.require(w, ended, "mine")
}

func TestNoWriteIsLostToAFailureInACheckpoint(t *testing.T) {
	for _, method := range []string{"Acquire", "Prepare", "Sync", "Publish"} {
		for _, access := range []vfs.Access{toAppend, toEdit} {
			f := newFixture(t)
			w := f.open(f.file("file", "a"), access)
			write := func(text string, offset int64) {
				if access.Append {
					f.append(w, text)
				} else {
					f.writeAt(w, text, offset)
				}
			}
			write("b", 1)
			f.master.FailNext(method, block.ErrUnreachable)
			_ = meet(w, routine)
			write("c", 2)
			require.NoError(t, w.Flush(), method)
			w.Close()
			f.require(w, ended, "abc")
		}
	}
}

// exitingCloser is a process that has flushed a file, and has yet to release it.
type exitingCloser struct {
	inProcess
	asked atomic.Int32
}

func (c *exitingCloser) Exiting() bool { return c.asked.Add(1) > 0 }

func TestARoundLeavesPendingAVersionWhoseCloseIsNotOver(t *testing.T) {
	f, closer := newFixture(t), new(exitingCloser)
	w := f.open(f.file("file", ""), toRewrite)
	w.SetCloseEvidence(closer)
	w.draft.live.schedule.stop()
	f.writeAt(w, "whole", 0)
	require.NoError(t, w.Flush())

	var round sync.WaitGroup
	round.Go(w.draft.live.runRound)
	require.Eventually(t, func() bool { return closer.asked.Load() > 1 }, time.Minute, time.Millisecond)
	f.require(w, pending, "")
	w.Close()
	round.Wait()
	f.require(w, ended, "whole")
}
