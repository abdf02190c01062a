package catalog

import (
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// RemoveGroup deletes all the blocks of a group in a directory.
type RemoveGroup struct {
	Dir   block.Ino
	Group block.Group
	// Owner, if set, must own all of them, as a sticky directory requires.
	Owner *uint32 `msgpack:",omitempty"`
}

func (op *RemoveGroup) touches() []Key { return []Key{Self(op.Dir), Everything(op.Dir)} }

func (op *RemoveGroup) apply(s *state, now int64, result *Result) error {
	var members []*Entry
	family := string(op.Group.Family)
	for r := range recordsFrom(s.names, Key{op.Dir, family}) {
		name := r.key().Name
		if !strings.HasPrefix(name, family) {
			break
		}
		if op.Group.Has(name) {
			if e := r.unpack(); e.IsFile() {
				members = append(members, e)
			}
		}
	}
	for _, e := range members {
		if op.Owner != nil && e.UID != *op.Owner {
			return block.ErrPermission.Errorf("%q belongs to another user", e.Name)
		}
	}
	for _, e := range members {
		s.destroy(e, now, result)
	}
	return nil
}
