package master

import (
	"context"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	maxPathShown   = 4096
	maxCopiesShown = 8
)

// Sighting is a block, and some of its copies.
type Sighting struct {
	Path    string // from the top of a mount, with a leading slash
	Size    int64
	Level   block.Level
	Copies  []SightedCopy
	Holders int // of which Copies has the first
	// For a block with no holder, the first of the away nodes that are known to have
	// it on disk or, if none is, of those that may have.
	KeptBy, MaybeKeptBy []string
}

// SightedCopy is a Location with only its node's name.
type SightedCopy struct {
	Node  string
	Tiers block.Tiers
	Role  block.Role
}

// Matches is the first blocks that a search matched.
type Matches struct {
	Blocks  []Sighting
	More    bool
	TakenAs string // the part of the text that found them, if the whole found nothing
}

// Overview sums up the catalog. It can be some seconds old: see overviewShare.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	return callWithin(ctx, c, overviewCall, surveyTimeout, none{})
}

// Search finds blocks by part of their path, or by a pattern: see readingsOf.
func (c *Client) Search(ctx context.Context, text string) (Matches, error) {
	return callWithin(ctx, c, searchCall, surveyTimeout, text)
}

func (m *Master) search(s *session, text string) (found Matches, err error) {
	if err := m.awaitStage(s, m.open); err != nil {
		return found, err
	}
	err = m.inTurn(m.searching, func() { found = m.find(text) })
	return found, err
}

func (m *Master) find(text string) (found Matches) {
	readings := readingsOf(text)
	var dir block.Ino
	var prefix string
	for e := range m.catalog.Snapshot().Entries() {
		if e.Version.ID == 0 {
			continue
		}
		if e.Parent != dir {
			dir, prefix = e.Parent, strings.ToLower(m.catalog.DirPath(e.Parent))
		}
		path := prefix + strings.ToLower(e.Name)
		best := slices.IndexFunc(readings, func(r searchReading) bool { return r.matches(path) })
		if best < 0 {
			continue
		}
		if best < len(readings)-1 { // what a looser reading has found no longer counts
			readings, found = readings[:best+1], Matches{}
		}
		if best > 0 {
			found.TakenAs = readings[best].text
		}
		if found.More = len(found.Blocks) == maxShown; !found.More {
			found.Blocks = append(found.Blocks, m.sight(e))
		} else if best == 0 {
			break
		}
	}
	return found
}

func (m *Master) sight(e *catalog.Entry) Sighting {
	v := e.Version
	sighting := Sighting{Path: block.Clip(m.catalog.DirPath(e.Parent)+e.Name, maxPathShown), Size: v.Length(), Level: v.Level}
	m.mu.Lock()
	defer m.mu.Unlock()
	for holder := range m.holders.of(v.ID) {
		sighting.Holders++
		if sighting.Holders <= maxCopiesShown {
			h := holder.holdings[v.ID]
			sighting.Copies = append(sighting.Copies, SightedCopy{holder.node.Name, h.tiers, h.role})
		}
	}
	if m.draftIsAway(e) {
		sighting.KeptBy = []string{m.catalog.Nodes()[e.SyncedDraft]}
	} else if sighting.Holders == 0 {
		sighting.KeptBy, sighting.MaybeKeptBy = m.awayHolders(v)
	}
	return sighting
}
