package node

import (
	"sync"

	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/store"
)

var knownMarker = statedir.Marker[catalog.Mark]{Name: "known.json", Format: 1}

// witness keeps on a master's disks how far its catalog has got. If an old copy of
// the state directory is put back, their blocks must not pass for garbage. It does
// its best: the store deals with a disk that is unwell.
type witness struct {
	disks []store.Disk

	mu    sync.Mutex
	noted catalog.Mark
}

// latest returns the latest of a mark and those on the disks.
func (w *witness) latest(known catalog.Mark) catalog.Mark {
	for _, disk := range w.disks {
		if noted, _, _ := knownMarker.Read(disk.Blocks()); known.Before(noted) {
			known = noted
		}
	}
	return known
}

func (w *witness) note(known catalog.Mark) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known == w.noted {
		return
	}
	w.noted = known
	for _, disk := range w.disks {
		_ = knownMarker.Write(disk.Blocks(), known)
	}
}
