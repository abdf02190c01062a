package identity

import (
	"sync"

	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
)

var knownFile = statedir.Marker[catalog.Position]{Name: "known.json", Format: 1}

// RollbackGuard keeps, beside a master's blocks, how far its catalog has got. If an old
// copy of the state directory is put back, the catalog in it is then refused. Otherwise
// all newer blocks would pass for garbage.
//
// It ignores a disk that fails, which is for the store to report.
type RollbackGuard struct {
	dirs []*statedir.Dir

	mu      sync.Mutex // held during the writes, to keep them in order
	written catalog.Position
}

// NewRollbackGuard takes the private directory of each disk.
func NewRollbackGuard(dirs []*statedir.Dir) *RollbackGuard { return &RollbackGuard{dirs: dirs} }

// Latest returns the latest of a point and those on the disks.
func (g *RollbackGuard) Latest(known catalog.Position) catalog.Position {
	for _, dir := range g.dirs {
		if onDisk, _, _ := knownFile.Read(dir); known.Before(onDisk) {
			known = onDisk
		}
	}
	return known
}

// Save writes a point to every disk, unless it is the one that was written last.
func (g *RollbackGuard) Save(known catalog.Position) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if known == g.written {
		return
	}
	g.written = known
	for _, dir := range g.dirs {
		_ = knownFile.Write(dir, known)
	}
}
