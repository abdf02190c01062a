package closes

import (
	"slices"
	"time"

	"github.com/blockfs/blockfs/fs/proc"
)

const (
	// inspectTimeout bounds a look in /proc. A process that closes a file during exec
	// can hold the lock that the look needs until the close is answered.
	inspectTimeout = 100 * time.Millisecond
	// putInspectTimeout is longer, since to give up on a put could publish half of it.
	putInspectTimeout = 10 * time.Second
)

// Verdict is what the processes involved show about a close.
type Verdict int

// The verdicts.
const (
	MayBeLast Verdict = iota
	StillOpen
	// WriterFailed means that a put's process is exiting by a signal, or with a status that stands for one.
	WriterFailed
	// WriterMayHaveFailed means that only File.Failure will be able to tell: the put's process is
	// exiting after a signal but its status is hidden, or the look took too long.
	WriterMayHaveFailed
)

// Close is the close of one descriptor.
type Close struct {
	Thread   proc.Thread
	ByOpener bool // the thread is of the process that opened the file
}

// NoteClose records that a thread has closed one of a writer's descriptors. It reports false
// if that close cannot be the last: a child has closed what it inherited, and the opener
// has yet to close anything.
func (f *File) NoteClose(thread proc.Thread) (c Close, mayBeLast bool) {
	byOpener, certain := f.judge.processes.Same(f.opener, thread)
	c = Close{Thread: thread, ByOpener: byOpener}
	if certain && !byOpener && !f.openerHasClosed.Load() {
		return c, false
	}
	f.openerHasClosed.Store(true)
	f.lastCloser.Store(uint32(thread))
	return c, true
}

// Draft is what a verdict needs to know of the draft that a file writes.
type Draft interface {
	// FlushedEarly reports whether an earlier close, which was taken for the last, has proved not to be.
	FlushedEarly() bool
}

// Inspect looks in /proc and gives the verdict on a close. The openers are those who have the draft
// open for writing, this file's first.
//
// If the look takes too long, another goroutine calls overdue with the safest verdict. That must
// answer the close, which the look may be waiting for. Inspect then reports false, once both have ended.
func (f *File) Inspect(c Close, draft Draft, openers []proc.Thread, overdue func(Verdict)) (_ Verdict, inTime bool) {
	limit, otherwise := inspectTimeout, MayBeLast
	if f.isPut {
		limit, otherwise = putInspectTimeout, WriterMayHaveFailed
	}
	answered := make(chan struct{})
	timeout := time.AfterFunc(limit, func() {
		defer close(answered)
		overdue(otherwise)
	})
	verdict := f.inspect(c, draft, openers)
	if timeout.Stop() {
		return verdict, true
	}
	<-answered
	return otherwise, false
}

func (f *File) inspect(c Close, draft Draft, openers []proc.Thread) Verdict {
	search := proc.Search{
		File:     proc.FileID{Device: f.judge.device.Load(), Ino: uint64(f.ino)},
		Thorough: func() bool { return draft.FlushedEarly() || !c.ByOpener },
		Hint:     &f.descriptor,
	}
	// The openers come first: they are the likeliest to have the file still, and are not in exec.
	var searched []proc.Thread
	for _, opener := range openers {
		switch search.In(opener) {
		case proc.Found:
			return StillOpen
		case proc.NotFound:
			searched = append(searched, opener)
		case proc.NoDescriptors:
			if c.ByOpener && opener == f.opener && f.exit != nil {
				if verdict := f.exit.judgeClose(c.Thread); verdict != MayBeLast {
					return verdict
				}
			}
		}
	}
	others := []proc.Thread{c.Thread}
	if draft.FlushedEarly() { // the opener has handed the file on, perhaps to the closer's shell
		others = append(others, c.Thread.Stat().Parent)
	}
	for _, other := range others {
		sharesDescriptors := func(opener proc.Thread) bool {
			same, _ := f.judge.processes.Same(opener, other)
			return same
		}
		if !slices.ContainsFunc(searched, sharesDescriptors) && search.In(other) == proc.Found {
			return StillOpen
		}
	}
	return MayBeLast
}
