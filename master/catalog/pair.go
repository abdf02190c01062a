package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// maxTemporaries bounds the names that hasNewerTemporary looks at.
const maxTemporaries = 256

// temporarySuffix is what a writer adds to a name until it renames the file into
// place. Spark adds a random UUID.
var temporarySuffix = regexp.MustCompile(`^\.(tmp|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// Paired reports whether the data file and the index of a map output were written by
// the same attempt of their map task.
func Paired(data, index *Entry) bool {
	return data.PairedWith != 0 && data.PairedWith == index.BytesID || index.PairedWith != 0 && index.PairedWith == data.BytesID
}

// pairTable pairs the two files of a map output, data and index. A map task that is
// retried replaces both, and reading one attempt's data by another's index would give
// wrong bytes.
//
// The file that arrives second records the BytesID of the first, in Inode.PairedWith.
// The first is then taken. That is noted here and not in its inode, so that pairing
// changes no inode that the operation has not announced. Neither file can be paired
// again until it is replaced, not even after a rename.
type pairTable struct {
	taken undoableMap[block.Ino, bool]
}

func newPairTable(undo *undoLog) pairTable { return pairTable{newUndoableMap[block.Ino, bool](undo)} }

// take keeps any file that arrives later from being paired with this one.
func (p pairTable) take(file block.Ino) { p.taken.set(file, true) }

// release is the reverse of take, for a file that has been replaced or removed.
func (p pairTable) release(file block.Ino) { p.taken.delete(file) }

func (p pairTable) allTaken() []block.Ino { return slices.Sorted(maps.Keys(p.taken.rows)) }

func (p pairTable) isFree(e *Entry) bool { return e.PairedWith == 0 && !p.taken.rows[e.Ino] }

// pairByName pairs a file that is getting new bytes or a new name with the other file of the
// map output at one of its names, if both are free. The entry is the caller's own copy, not yet put.
func (p pairTable) pairByName(t tree, e *Entry, at Key, seen *Observed) {
	_, partner, isMapOutput := block.OutputOf(at.Name)
	if !isMapOutput || e.Version.ID == 0 || !p.isFree(e) {
		return
	}
	switch first := t.get(Key{at.Dir, partner}); {
	case first == nil || first.Version.ID == 0:
	case first.PairedWith == e.BytesID: // the writer said that they belong together: see Pending.Needs
		p.take(e.Ino)
	case p.isFree(first) && (seen == nil || mayBeOfOneAttempt(t, first, e, seen)):
		e.PairedWith = first.BytesID
		p.take(first.Ino)
	}
}

// OutputName returns the name by which a file is paired when it gets new bytes.
func (c *Catalog) OutputName(e *Entry) Key {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.tree.outputName(e)
}

// outputName returns the first of a file's names that is a map output's, or else the entry's own.
func (t tree) outputName(e *Entry) Key {
	if e.IsLinked() {
		for _, at := range t.names(e.Ino) {
			if _, _, isMapOutput := block.OutputOf(at.Name); isMapOutput {
				return at
			}
		}
	}
	return e.Key()
}

// mayBeOfOneAttempt guards against a first file that was left by an attempt that died.
// An attempt writes both files in one run of one node. It has also finished with the
// first, so if a replacement for that is open or waits under a temporary name, the
// second belongs with the replacement.
func mayBeOfOneAttempt(t tree, first, second *Entry, seen *Observed) bool {
	return first.BytesID>>RunShift == second.BytesID>>RunShift && seen.Rewritten != first.BytesID && !hasNewerTemporary(t, first)
}

func hasNewerTemporary(t tree, e *Entry) bool {
	prefix, looked := e.Name+".", 0
	for packed := range t.dirents.from(Key{e.Parent, prefix}) {
		name := packed.key().Name
		if looked++; looked > maxTemporaries || !strings.HasPrefix(name, prefix) {
			break
		}
		if temporarySuffix.MatchString(name[len(e.Name):]) && t.entryOf(packed).Written > e.Written {
			return true
		}
	}
	return false
}
