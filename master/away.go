package master

import (
	"slices"

	"github.com/blockfs/blockfs/internal/block"
)

// awayHolders names the nodes that could bring back a version with no live holder. It needs m.mu.
func (m *Master) awayHolders(v block.Version) (known, possible []string) {
	if !v.Level.Disk() {
		return nil, nil
	}
	for id, name := range m.catalog.Nodes() {
		if m.sessions[id] == nil {
			possible = append(possible, name)
		}
	}
	return nil, firstNames(possible)
}

func firstNames(names []string) []string {
	slices.Sort(names)
	return names[:min(len(names), maxCopiesShown)]
}
