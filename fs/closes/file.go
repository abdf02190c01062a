package closes

import (
	"sync/atomic"

	"github.com/blockfs/blockfs/fs/proc"
	"github.com/blockfs/blockfs/internal/block"
)

// File follows one open file from its open to its release. The descriptors that dup and
// fork make of it all share it. Init must come first; the other methods may be called concurrently.
type File struct {
	judge  *Judge
	ino    block.Ino
	opener proc.Thread
	isPut  bool
	exit   *exitWatch // nil unless WatchExit has been called

	descriptor atomic.Pointer[string] // by which a process was last found to hold the file
	lastCloser atomic.Uint32          // the thread whose close may have been the last

	// These events can come in any order, and are never undone.
	flushed, openerHasClosed, releasing atomic.Bool
	released                            chan struct{}
}

// Init notes that a thread has opened a file.
func (f *File) Init(judge *Judge, ino block.Ino, opener proc.Thread, isPut bool) {
	if isPut { // a put outlives the thread that opened it, but not the process
		opener = judge.processes.Of(opener)
	}
	f.judge, f.ino, f.opener, f.isPut, f.released = judge, ino, opener, isPut, make(chan struct{})
}

// Opener returns the thread that opened the file or, for a put, its process.
func (f *File) Opener() proc.Thread { return f.opener }

// WatchExit has a put abandoned if its opener is killed. It must come before the
// file's first close, and be followed by Close.
func (f *File) WatchExit() {
	f.exit = &exitWatch{process: f.opener, pidfd: f.judge.pidfds.open(f.opener)}
}

// Close ends what WatchExit began, if that was called.
func (f *File) Close() {
	if f.exit != nil {
		f.exit.close()
	}
}

// NoteFlush records that one of the file's descriptors has been closed, or that the
// kernel will not report when one is.
func (f *File) NoteFlush() { f.flushed.Store(true) }

// Flushed reports whether NoteFlush has been called.
func (f *File) Flushed() bool { return f.flushed.Load() }

// BeginRelease records that the kernel's RELEASE has reached its handler.
func (f *File) BeginRelease() { f.releasing.Store(true) }

// Releasing reports whether BeginRelease has been called.
func (f *File) Releasing() bool { return f.releasing.Load() }

// EndRelease records that the RELEASE has been handled.
func (f *File) EndRelease() { close(f.released) }

// Done is closed by EndRelease.
func (f *File) Done() <-chan struct{} { return f.released }

// Released reports whether the kernel has let go of the file, even if its RELEASE
// is still on the way. To be sure that it has not, it passes the barrier.
func (f *File) Released() bool { return f.Releasing() || f.judge.barrier.Pass(f.Releasing) }

// Exiting reports whether the last thread to close the file is in the middle of its
// exit. The kernel then flushes all its files before it releases any.
func (f *File) Exiting() bool {
	closer := proc.Thread(f.lastCloser.Load()).Stat()
	return closer.Exiting && !closer.Zombie
}

// MayBeInClose reports whether the last thread to close the file may not have returned from
// that close, and so still holds the file. Once the barrier is passed, the close has its
// answer, and a thread that has yet to return is waiting for a processor.
func (f *File) MayBeInClose() bool {
	return !f.Released() && proc.Thread(f.lastCloser.Load()).Stat().Running
}

// Failure says why a put that has ended must not be published, if that is so. The argument
// says whether the put ended with its last close, and so has the bytes that it had then.
func (f *File) Failure(asFlushed bool) error {
	if f.exit == nil {
		return nil
	}
	return f.exit.failure(asFlushed, f.Flushed())
}
