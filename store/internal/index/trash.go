package index

import (
	"maps"
	"slices"
	"sync"

	"github.com/blockfs/blockfs/store/internal/layout"
)

// Deletion is some files of one volume that must be deleted. Whoever gets it from the
// index deletes them, and then calls Index.Deleted.
type Deletion struct {
	Volume *Volume
	Names  []layout.Name
	done   chan struct{}
}

// Done is closed by Index.Deleted.
func (d *Deletion) Done() <-chan struct{} { return d.done }

// Deletions has at most one Deletion for each volume, so that one which hangs holds up no other.
type Deletions []*Deletion

// trash follows each file from the decision to delete it until it is gone. Files are
// deleted and renamed by name, outside the mutex, so it also keeps a deletion and a
// rename from meeting at one name.
type trash struct {
	added      []Location // since the last take
	postponed  map[*Volume][]layout.Name
	inProgress map[*Deletion]struct{}
	doomed     map[Location]int // how often each name is in one of those three
	// renaming has the names that a rename is replacing or taking away. The value is
	// true if the name has been added to the trash meanwhile.
	renaming  map[Location]bool
	nameFreed sync.Cond // doomed or renaming has shrunk
}

func (t *trash) init(mu *sync.Mutex) {
	t.postponed = map[*Volume][]layout.Name{}
	t.inProgress = map[*Deletion]struct{}{}
	t.doomed = map[Location]int{}
	t.renaming = map[Location]bool{}
	t.nameFreed.L = mu
}

// add has a file deleted, unless its disk is out of service.
func (t *trash) add(file Location) {
	if file.Volume.lost != nil {
		return
	}
	if _, renaming := t.renaming[file]; renaming {
		t.renaming[file] = true
		return
	}
	t.added = append(t.added, file)
	t.doomed[file]++
}

// take returns what has been added. The files of a hung disk are postponed instead,
// because each attempt to delete them would block a thread.
func (t *trash) take() (deletions Deletions) {
	for _, file := range t.added {
		i := slices.IndexFunc(deletions, func(d *Deletion) bool { return d.Volume == file.Volume })
		switch {
		case i >= 0:
			deletions[i].Names = append(deletions[i].Names, file.Name)
		case file.Volume.device.Hung():
			t.postponed[file.Volume] = append(t.postponed[file.Volume], file.Name)
		default:
			d := &Deletion{file.Volume, []layout.Name{file.Name}, make(chan struct{})}
			t.inProgress[d] = struct{}{}
			deletions = append(deletions, d)
		}
	}
	t.added = nil
	return deletions
}

// cancelPostponed gives up the deletions that were waiting for a disk to answer.
func (t *trash) cancelPostponed(v *Volume) {
	t.freeNames(v, t.postponed[v])
	delete(t.postponed, v)
}

func (t *trash) freeNames(v *Volume, names []layout.Name) {
	for _, name := range names {
		file := Location{v, name}
		if t.doomed[file]--; t.doomed[file] == 0 {
			delete(t.doomed, file)
		}
	}
	t.nameFreed.Broadcast()
}

// beginRename waits until no deletion or other rename is under way at a name, and then
// puts off any deletion of it until endRename.
func (t *trash) beginRename(name Location) {
	for t.isBusy(name) {
		t.nameFreed.Wait()
	}
	t.renaming[name] = false
}

func (t *trash) isBusy(name Location) bool {
	_, renaming := t.renaming[name]
	return renaming || t.doomed[name] > 0
}

// endRename carries out a deletion that was put off only if the rename failed. Otherwise
// the file that was to be deleted no longer has the name.
func (t *trash) endRename(name Location, succeeded bool) {
	wasAdded := t.renaming[name]
	delete(t.renaming, name)
	if wasAdded && !succeeded {
		t.add(name)
	}
	t.nameFreed.Broadcast()
}

// BeginRename must come before a draft is renamed to a version's final name, and can
// wait for the disk. Seal or CancelRename must follow.
func (x *Index) BeginRename(final Location) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.trash.beginRename(final)
}

// CancelRename ends a rename that failed.
func (x *Index) CancelRename(final Location) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.trash.endRename(final, false)
	return x.trash.take()
}

// Deleted records that a deletion has been carried out, or has failed.
func (x *Index) Deleted(d *Deletion) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.trash.freeNames(d.Volume, d.Names)
	delete(x.trash.inProgress, d)
	close(d.done)
}

// DeletionsInProgress returns the deletions that others are carrying out, to wait for.
func (x *Index) DeletionsInProgress() []*Deletion {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.trash.inProgress))
}

// ResumeDeletions returns what was postponed while a volume was hung.
func (x *Index) ResumeDeletions(v *Volume) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, name := range x.trash.postponed[v] {
		x.trash.added = append(x.trash.added, Location{v, name})
	}
	delete(x.trash.postponed, v)
	return x.trash.take()
}
