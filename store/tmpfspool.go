package store

import "sync"

// tmpfsPool has the volumes of the memory tier that the kernel writes drafts to. Each is a
// tmpfs with one such draft at a time, so a draft that fills it, or is stopped by having it
// shrunk, fails no other. A copy stays in the tmpfs where it was written.
type tmpfsPool struct {
	limit int
	mount func() (*attachment, error)

	mu       sync.Mutex // never held during I/O, or while another is taken
	members  []*poolMember
	mounting int
}

type poolMember struct {
	volume     *attachment
	taken      bool // by a draft that the kernel may write
	extensions int  // drafts that add to copies in it
}

// take returns a tmpfs for one draft to have to itself, until giveBack.
func (p *tmpfsPool) take() (*attachment, bool) {
	idle, mayMount := p.takeIdleOrBeginMount()
	if !mayMount {
		return idle, idle != nil
	}
	mounted, err := p.mount()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mounting--
	if err != nil {
		return nil, false
	}
	p.members = append(p.members, &poolMember{volume: mounted, taken: true})
	return mounted, true
}

func (p *tmpfsPool) takeIdleOrBeginMount() (idle *attachment, mayMount bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, m := range p.members {
		if !m.taken && m.extensions == 0 {
			m.taken = true
			return m.volume, false
		}
	}
	if len(p.members)+p.mounting >= p.limit {
		return nil, false
	}
	p.mounting++
	return nil, true
}

// giveBack undoes take. A tmpfs that was shrunk, and cannot be given its size back, stays taken.
func (p *tmpfsPool) giveBack(a *attachment) {
	if a.AllowGrowth() != nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.find(a).taken = false
}

// beginExtension reports whether a copy on a volume may grow, and if so keeps the volume
// from being taken until endExtension. It allows any volume that is not in the pool.
func (p *tmpfsPool) beginExtension(a *attachment) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	m := p.find(a)
	if m == nil {
		return true
	}
	if !m.taken {
		m.extensions++
	}
	return !m.taken
}

func (p *tmpfsPool) endExtension(a *attachment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m := p.find(a); m != nil {
		m.extensions--
	}
}

// find returns nil for a volume that is not in the pool. It needs p.mu.
func (p *tmpfsPool) find(a *attachment) *poolMember {
	for _, m := range p.members {
		if m.volume == a {
			return m
		}
	}
	return nil
}

func (p *tmpfsPool) all() []*attachment {
	p.mu.Lock()
	defer p.mu.Unlock()
	volumes := make([]*attachment, len(p.members))
	for i, m := range p.members {
		volumes[i] = m.volume
	}
	return volumes
}
