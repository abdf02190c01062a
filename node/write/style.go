package write

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/vfs"
)

// style is the most that a writer has done to its file. It decides whether the draft
// may be published before that writer closes it.
type style uint8

const (
	untouched style = iota
	appended        // by O_APPEND, and so after whatever other nodes have added
	grew            // at offsets of its own, all beyond the published bytes
	edited          // it has changed published bytes
	rewrote         // it has emptied a file that had bytes, which others must go on seeing whole
)

// styleOfEdit takes the length of the file's published version.
func styleOfEdit(e publish.Edit, published int64) style {
	switch {
	case e.From == block.MaxSize:
		return appended
	case e.From >= published:
		return grew
	case e.Empties():
		return rewrote
	}
	return edited
}

// styleOfOpen is for a writer that has yet to write.
func styleOfOpen(access vfs.Access, published int64) style {
	switch {
	case !access.Truncate && !access.Exclusive:
		return untouched
	case published > 0:
		return rewrote
	case access.Append:
		return appended
	}
	return grew
}

// style returns the greatest among the writers.
func (s *writerSet) style() (greatest style) {
	for w := range s.open {
		greatest = max(greatest, w.style)
	}
	return greatest
}

// limitStyle follows the publishing of what the writers have done so far.
func (s *writerSet) limitStyle(most style) {
	for w := range s.open {
		w.style = min(w.style, most)
	}
}

// onlyGrow reports whether the writers' work can be shown as it goes. That is not so of a
// database's journal, which would be newer than the database that other nodes have. A journal
// is known by its writer, which reads it too, and has an fcntl lock on some file.
func (s *writerSet) onlyGrow() bool {
	return s.all(func(w *Writer) bool {
		return w.style < grew || w.style == grew && (!w.access.Read || !w.evidence.HoldsLocks())
	})
}
