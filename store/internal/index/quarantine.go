package index

import (
	"maps"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// quarantine has the replicas on disk that are not listed: those that were found bad,
// and second ones on a disk that came back. Each may be the last of its version's bytes.
// So it stays, and counts against its budget, until the version has a replica again or is
// gone. An entry here is a user of its file, which is what keeps the charge.
type quarantine map[block.VersionID][]entry

func (q quarantine) add(id block.VersionID, e entry) {
	e.file.users++
	q[id] = append(q[id], e)
}

// take removes and returns those of a version's entries that match. The caller releases their files.
func (q quarantine) take(id block.VersionID, match func(entry) bool) (taken []entry) {
	entries, ok := q[id]
	if !ok {
		return nil
	}
	q[id] = slices.DeleteFunc(entries, func(e entry) bool {
		matches := match(e)
		if matches {
			taken = append(taken, e)
		}
		return matches
	})
	if len(q[id]) == 0 {
		delete(q, id)
	}
	return taken
}

func (q quarantine) draftClosed(id block.VersionID, f *File) {
	for i, e := range q[id] {
		if e.file == f {
			q[id][i].draftOpen = false
		}
	}
}

// removeFromQuarantine forgets some of a version's entries, and leaves their files on disk.
func (x *Index) removeFromQuarantine(id block.VersionID, match func(entry) bool) {
	for _, e := range x.quarantine.take(id, match) {
		x.release(e.file)
	}
}

// dropQuarantined deletes a version's quarantined files, except one whose draft is open.
func (x *Index) dropQuarantined(id block.VersionID) {
	for _, e := range x.quarantine.take(id, func(e entry) bool { return !e.draftOpen }) {
		x.trash.add(e.location(id))
		x.release(e.file)
	}
}

// listOrQuarantine lists a replica in place of any cached copy. If its version has a
// listed replica already, it goes into quarantine instead.
func (x *Index) listOrQuarantine(id block.VersionID, e entry) {
	listed, ok := x.copies.entries[id]
	if ok && listed.file.role == block.Replica {
		x.quarantine.add(id, e)
		return
	}
	if ok {
		x.discard(id)
	}
	x.copies.add(id, e)
}

// Quarantined returns the versions that have a file in quarantine.
func (x *Index) Quarantined() []block.VersionID {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Collect(maps.Keys(x.quarantine))
}

// DropQuarantined deletes the quarantined files of these versions.
func (x *Index) DropQuarantined(ids ...block.VersionID) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, id := range ids {
		x.dropQuarantined(id)
	}
	return x.trash.take()
}

// RestoreQuarantined lists the first of a version's quarantined files that is not known
// to be bad, if there is one. Its next reader will check it.
func (x *Index) RestoreQuarantined(id block.VersionID) Deletions {
	x.mu.Lock()
	defer x.mu.Unlock()
	i := slices.IndexFunc(x.quarantine[id], func(e entry) bool { return e.file.readFailures < maxReadFailures })
	if i < 0 {
		return nil
	}
	chosen := x.quarantine[id][i]
	for _, e := range x.quarantine.take(id, func(e entry) bool { return e == chosen }) {
		x.listOrQuarantine(id, e)
		x.release(e.file)
	}
	return x.trash.take()
}
