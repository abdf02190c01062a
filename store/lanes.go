package store

import (
	"errors"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// maxLanes bounds the drafts in memory that the kernel writes at once. The node writes the rest.
	maxLanes = 32
	// stopSlack is what a draft may still grow by while its lane is being shrunk.
	stopSlack = 4 << 20
)

// lanes are the volumes of the memory tier that the kernel writes drafts to. Each
// is a tmpfs that has one such draft at a time, so a draft that fills it fails no
// other. A copy stays in the lane where it was written. All share the tier's account.
type lanes struct {
	store *Store
	size  int64 // of each tmpfs; 0 if this user cannot mount one

	mu    sync.Mutex // never held while another is taken
	lanes []*lane
}

type lane struct {
	vol        *volume
	owned      bool // by a draft that may be lent
	extensions int  // drafts that add to copies in it
	stopped    bool
}

// take returns a lane for one draft to have to itself, or nil.
func (l *lanes) take() *volume {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.lanes {
		if !each.owned && each.extensions == 0 {
			each.owned = true
			return each.vol
		}
	}
	if l.size == 0 || len(l.lanes) == maxLanes {
		return nil
	}
	root, _, err := mountMemory(l.size)
	if err != nil {
		return nil
	}
	v := l.store.newVolume(block.Memory, memoryName, l.store.memory.account)
	v.setRoot(root)
	v.tryLeases()
	l.lanes = append(l.lanes, &lane{vol: v, owned: true})
	return v
}

// giveBack undoes take.
func (l *lanes) giveBack(v *volume) {
	l.mu.Lock()
	defer l.mu.Unlock()
	given := l.find(v)
	if given.stopped && resizeTmpfs(v, l.size) != nil {
		return // too small for another draft, so it stays owned
	}
	given.owned, given.stopped = false, false
}

// stopGrowth shrinks a lane to about what it holds, so that its draft's writes get
// ENOSPC. If the draft grows too fast for that, the next call may do it.
func (l *lanes) stopGrowth(v *volume) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if full := l.find(v); !full.stopped {
		st, err := v.statfs()
		full.stopped = err == nil && resizeTmpfs(v, min(int64(st.Blocks-st.Bfree)*st.Bsize+stopSlack, l.size)) == nil
	}
}

// beginExtension reports whether a copy on a volume may grow, until endExtension.
func (l *lanes) beginExtension(v *volume) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	in := l.find(v)
	if in != nil && !in.owned {
		in.extensions++
	}
	return in == nil || !in.owned
}

func (l *lanes) endExtension(v *volume) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if in := l.find(v); in != nil {
		in.extensions--
	}
}

// find returns nil for a volume that is no lane. It needs l.mu.
func (l *lanes) find(v *volume) *lane {
	for _, each := range l.lanes {
		if each.vol == v {
			return each
		}
	}
	return nil
}

func (l *lanes) all() []*volume {
	l.mu.Lock()
	defer l.mu.Unlock()
	volumes := make([]*volume, len(l.lanes))
	for i, each := range l.lanes {
		volumes[i] = each.vol
	}
	return volumes
}

func (l *lanes) close() (err error) {
	for _, v := range l.all() {
		err = errors.Join(err, v.close())
	}
	return err
}
