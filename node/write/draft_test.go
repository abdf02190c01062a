package write

import (
	"fmt"
	"os"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/node/internal/writetest"
	"github.com/blockfs/blockfs/node/vfs"
)

var (
	toRewrite = vfs.Access{Write: true, Truncate: true}
	toAppend  = vfs.Access{Write: true, Append: true}
)

// fixture is the drafts of a node that is alone with its master.
type fixture struct {
	*Drafts
	t      *testing.T
	master *writetest.Master
}

func newFixture(t *testing.T) fixture {
	publisher, master, tasks := writetest.New(t)
	return fixture{NewDrafts(publisher, tasks, time.Minute), t, master}
}

// file publishes a new file.
func (f fixture) file(name, text string) block.Ino {
	create := vfs.Creation(catalog.Key{Dir: block.Root, Name: name}, block.Ino(f.master.NewID()), syscall.S_IFREG|0o644, vfs.Owner{})
	create.FirstPut = block.IsID(name)
	_, w, err := f.Create(f.t.Context(), create, toRewrite)
	require.NoError(f.t, err)
	f.append(w, text)
	require.NoError(f.t, w.Flush())
	w.Close()
	return create.Ino
}

func (f fixture) open(file block.Ino, access vfs.Access) *Writer {
	w, err := f.Open(f.t.Context(), file, access)
	require.NoError(f.t, err)
	return w
}

func (f fixture) append(w *Writer, text string) {
	require.NoError(f.t, w.Append(f.t.Context(), []byte(text)))
}

// require checks a draft's state, and what other nodes would read.
func (f fixture) require(w *Writer, want state, published string) {
	f.t.Helper()
	require.Equal(f.t, want, w.draft.state.get())
	require.Equal(f.t, published, writetest.Published(f.t, f.publisher, w.draft.file))
	if want == unchanged || want == ended {
		require.Zero(f.t, f.master.Claims())
	}
}

func TestDraftGoesThroughItsStatesInOrder(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("log", "a"), toAppend)
	f.require(w, unchanged, "a")
	f.append(w, "b")
	f.require(w, changed, "a")
	require.NoError(t, w.Flush())
	f.require(w, pending, "a")
	f.append(w, "c")
	f.require(w, changed, "a")
	require.True(t, w.draft.FlushedEarly())
	require.NoError(t, w.Flush())
	w.Close()
	f.require(w, ended, "abc")
	require.False(t, f.Has(w.draft.file))
	require.Empty(t, f.publisher.Store.KeptDrafts())
}

func TestFailedCloseLeavesAFileForRecoveryAndAPutForNobody(t *testing.T) {
	for name, kept := range map[string]int{"file": 1, "rdd_1_1": 0} {
		f := newFixture(t)
		w := f.open(f.file(name, "old"), toRewrite)
		f.append(w, "new")
		f.master.FailNext("Prepare", block.ErrNoSpace)
		require.ErrorIs(t, w.Flush(), block.ErrNoSpace)
		f.require(w, closeFailed, "old")
		w.Close()
		f.require(w, ended, "old")
		require.Len(t, f.publisher.Store.KeptDrafts(), kept)
	}
}

func TestWriteAfterAFailedCloseIsPublished(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", "old"), toRewrite)
	f.master.FailNext("Prepare", block.ErrNoSpace)
	require.Error(t, w.Flush())
	f.append(w, "new")
	f.require(w, changed, "old")
	w.Close()
	f.require(w, ended, "new")
}

func TestAbortedPutIsNeverPublishedEvenIfItStaysPending(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("rdd_1_1", "old"), toRewrite)
	f.append(w, "half")
	require.NoError(t, w.Flush())
	f.master.FailNext("Withdraw", block.ErrUnreachable)
	w.Abort(block.ErrIO)
	f.require(w, failed, "old")
	require.ErrorIs(t, w.Append(t.Context(), []byte("more")), block.ErrIO)
	w.Close()
	f.require(w, ended, "old")
}

func TestDraftCannotChangeWhileItsVersionCannotBeWithdrawn(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", "old"), toRewrite)
	f.append(w, "new")
	require.NoError(t, w.Flush())
	f.master.FailNext("Withdraw", block.ErrUnreachable)
	require.ErrorIs(t, w.WriteAt(t.Context(), []byte("x"), 0), block.ErrUnreachable)
	f.require(w, pending, "old")
	w.Close()
	f.require(w, ended, "new")
}

func TestLockLostWithTheClaimFailsTheDraft(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", "old"), toAppend)
	f.append(w, "new")
	f.master.FailNext("Prepare", block.ErrClaimLost)
	f.master.FailNext("Check", proto.ErrLockLost)
	require.ErrorIs(t, w.Flush(), proto.ErrLockLost)
	f.require(w, failed, "old")
	w.Close()
	require.Empty(t, f.publisher.Store.KeptDrafts(), "it is set aside, not recovered")
}

func TestAppenderPublishesForOthersThatStayOpen(t *testing.T) {
	f := newFixture(t)
	file := f.file("log", "a")
	first, second := f.open(file, toAppend), f.open(file, toAppend)
	f.append(first, "b")
	first.Close()
	f.require(second, unchanged, "ab")
	f.append(second, "c")
	second.Close()
	f.require(second, ended, "abc")
}

func TestReaderOutlastsADraftThatEndsUnchangedAfterACheckpoint(t *testing.T) {
	f := newFixture(t)
	file := f.file("log", "a")
	first, second := f.open(file, toAppend), f.open(file, toAppend)
	f.append(first, "b")
	r, err := f.OpenReader(t.Context(), file)
	require.NoError(t, err)
	defer r.Close()
	first.Close()
	second.Close()
	f.require(second, ended, "ab")

	got := make([]byte, 10)
	n, err := r.ReadAt(t.Context(), got, 0)
	require.NoError(t, err)
	require.Equal(t, "ab", string(got[:n]))
}

func TestSyncStateFollowsTheDraft(t *testing.T) {
	f := newFixture(t)
	file := f.file("db", "old")
	requireState := func(want proto.SyncState) {
		t.Helper()
		got, err := f.SyncState(file)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	w := f.open(file, toAppend)
	f.append(w, "new")
	requireState(proto.DraftGone)
	marked, err := w.draft.Sync(t.Context())
	require.NoError(t, err)
	require.True(t, marked)
	requireState(proto.DraftOpen)
	w.Abort(block.ErrIO)
	requireState(proto.DraftUnpublished)
	w.Close()
	requireState(proto.DraftUnpublished)
}

func TestDiscardedWriterPublishesNothing(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("file", "old"), toRewrite)
	w.Discard()
	f.require(w, ended, "old")
	require.Empty(t, f.publisher.Store.KeptDrafts())
}

// slowCloser is a program that is in its close until it is told otherwise.
type slowCloser struct {
	inProcess
	inClose atomic.Bool
	asked   chan struct{}
}

func (c *slowCloser) MayBeInClose() bool {
	defer task.Offer(c.asked, struct{}{})
	return c.inClose.Load()
}

func TestPutStaysPendingWhileItsCloseMayNotHaveReturned(t *testing.T) {
	f := newFixture(t)
	w := f.open(f.file("rdd_1_1", "old"), toRewrite)
	closer := &slowCloser{asked: make(chan struct{})}
	closer.inClose.Store(true)
	w.SetCloseEvidence(closer)
	f.append(w, "new")
	require.NoError(t, w.Flush())
	for range 2 {
		select {
		case <-closer.asked:
		case <-time.After(time.Minute):
			require.Fail(t, "the put was withdrawn without asking again")
		}
	}
	f.require(w, pending, "old")

	closer.inClose.Store(false) // and the file has not been released, so another process has it
	require.Eventually(t, func() bool { return w.draft.state.get() == changed }, time.Minute, time.Millisecond)
	w.Close()
}

func TestStopPublishesAPutThatIsClosedButNotReleased(t *testing.T) {
	for stillOpen, want := range map[bool]string{false: "new", true: "old"} {
		f := newFixture(t)
		file := f.file("rdd_1_1", "old")
		w := f.open(file, toRewrite)
		var kernels *os.File
		require.True(t, w.OfferPassthrough(func(backing *os.File) bool {
			var err error
			kernels, err = os.OpenFile(fmt.Sprint("/proc/self/fd/", backing.Fd()), os.O_WRONLY, 0)
			return err == nil
		}))
		defer kernels.Close()
		_, err := kernels.WriteString("new")
		require.NoError(t, err)
		require.NoError(t, w.Flush())
		require.NoError(t, w.draft.withdrawFlush(w.draft.flushes.last()))
		if !stillOpen {
			require.NoError(t, kernels.Close())
		}
		f.Stop(func() bool { return true })
		require.Equal(t, want, writetest.Published(t, f.publisher, file))
		w.Discard()
	}
}
