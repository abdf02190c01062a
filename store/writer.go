package store

import (
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/checksum"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/kept"
	"github.com/blockfs/blockfs/store/internal/passthrough"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Writer writes a draft: a file that is to become a copy. Store.Create, Extend, Copy,
// ResumeKept and CopyKept start one. Seal makes the draft the copy of a version, and Close
// deletes it unless it is sealed. Its methods may be called from several goroutines.
//
// Its unexported methods need mu, unless they say otherwise or the Writer is still being started.
type Writer struct {
	store *Store

	mu   sync.RWMutex
	spec Spec           // only its Level and Replaces ever change
	sums checksum.Known // of the chunks that need not be read again
	link kept.Link      // see LinkForRecovery
	view mappedView     // see MapRange
	// wantedAfterClose is set once a Reader or a recovery link needs the bytes even if
	// they are never sealed. Close then leaves them in their base's file.
	wantedAfterClose bool

	// These say where the draft is. They all change when it moves to another file.
	draft     *index.Draft
	volume    *attachment
	path      volume.Path
	out       *os.File           // for writing; opened by the first change that the node makes
	watch     *passthrough.Watch // set once the kernel has been given the file to write
	ownsTmpfs bool               // volume is from the pool, and must be given back

	// A change to these takes both locks, so that Stat and File need not wait for a write or a sync.
	fileMu sync.RWMutex
	file   *os.File // read-only if the kernel may write the draft: see OpenForWriting
	share  index.Share
}

// File returns the draft's file, for reading. It is replaced, and the old one closed,
// when the draft moves: when it changes bytes that it shares with its base, or when its
// size was not given and it outgrows its disk.
func (w *Writer) File() *os.File {
	w.fileMu.RLock()
	defer w.fileMu.RUnlock()
	return w.file
}

// Stat returns the draft's size, and when it was last written in Unix nanoseconds.
func (w *Writer) Stat() (size, modified int64, err error) {
	w.fileMu.RLock()
	defer w.fileMu.RUnlock()
	st, err := w.stat()
	return st.Size, st.Mtim.Nano(), err
}

// stat describes the draft's own part of its file. It needs w.mu or w.fileMu.
func (w *Writer) stat() (unix.Stat_t, error) {
	st, err := volume.Fstat(w.file)
	if w.share.Mode == index.Prefix {
		st.Size = w.share.Size
	}
	return st, err
}

// ReadAt reads the draft as it is now.
func (w *Writer) ReadAt(p []byte, offset int64) (int, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.share.Mode == index.Prefix {
		return io.NewSectionReader(w.file, 0, w.share.Size).ReadAt(p, offset)
	}
	return w.file.ReadAt(p, offset)
}

// NextData returns the first offset, from this one up to size, that is not in a hole.
func (w *Writer) NextData(offset, size int64) int64 {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return volume.NextData(w.file, offset, size)
}

// mappedView is a mapping of a whole draft, made at its first use.
type mappedView struct {
	once  sync.Once
	bytes []byte
}

// MapRange returns a range of a draft whose size was given, without copying it. The bytes
// are valid until Close. It returns nil if the file cannot be mapped.
func (w *Writer) MapRange(offset int64, length int) []byte {
	w.view.once.Do(func() { w.view.bytes, _ = volume.Map(w.File(), 0, w.spec.Size) })
	if w.view.bytes == nil {
		return nil
	}
	return w.view.bytes[offset:][:length]
}

// Reader opens the draft's bytes as they are now. They stay readable after the Writer is closed.
func (w *Writer) Reader() (*Reader, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.wantedAfterClose = true
	st, err := w.stat()
	if err != nil {
		return nil, err
	}
	return w.store.openAcquired(w.store.index.AcquireDraft(w.draft, st.Size))
}

// SetLevel changes the draft's level, and reports false if its file is in the wrong tier for that.
func (w *Writer) SetLevel(level block.Level) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.store.index.SetLevel(w.draft, level) {
		return false
	}
	w.spec.Level = level
	return true
}

// SetReplaces changes Spec.Replaces.
func (w *Writer) SetReplaces(id block.VersionID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.store.index.SetReplaces(w.draft, id)
	w.spec.Replaces = id
}

// Close ends the draft. If it is sealed, its copy stays.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.removeLink()
	volume.Unmap(w.view.bytes)
	w.closeFile()
}

func (w *Writer) closeFile() {
	w.releaseFile()
	w.fileMu.Lock()
	defer w.fileMu.Unlock()
	w.file.Close()
}

// releaseFile gives up all that goes with the draft's file, but leaves w.file open.
func (w *Writer) releaseFile() {
	s := w.store
	if w.watch != nil {
		w.volume.monitor.Stop(w.watch)
		w.watch = nil
	}
	switch w.share.Mode {
	case index.Extension:
		if w.draft.Sealed() == 0 && !w.wantedAfterClose {
			w.warnOfLeftover(w.undoExtension())
		}
		w.endExtension()
	case index.Prefix:
		s.prefixes.forget(w.file)
	}
	s.deleter.Run(s.index.CloseDraft(w.draft))
	w.closeOut()
	if w.ownsTmpfs {
		s.memory.pool.giveBack(w.volume)
		w.ownsTmpfs = false
	}
}

func (w *Writer) closeOut() {
	if w.out != nil && w.out != w.file {
		w.out.Close()
	}
	w.out = nil
}

func (w *Writer) warnOfLeftover(err error) {
	if err != nil && !volume.IsGone(err) {
		w.store.log.Warn("cannot clean up a draft", "error", err)
	}
}
