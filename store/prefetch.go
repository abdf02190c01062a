package store

import "github.com/blockfs/blockfs/internal/block"

// Prefetch keeps the checked bytes of a version that no program has asked for yet. They
// are charged and evicted as a cached copy, but are not listed until ListPrefetched.
// It fails with block.ErrNoSpace once such copies take half of the room that replicas leave.
func (s *Store) Prefetch(v block.Version, rdd block.RDD, data []byte) error {
	w, err := s.Create(Spec{Version: v.ID, Level: v.Level, RDD: rdd, Role: block.Cached, Incoming: true, Size: v.Size, prefetched: true})
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.WriteAt(data, 0); err != nil {
		return err
	}
	return w.Seal(v.ID)
}

// ListPrefetched makes what Prefetch has kept of a version its cached copy, and reports whether it did.
func (s *Store) ListPrefetched(id block.VersionID) bool { return s.index.ListPrefetched(id) }

// DropPrefetched deletes what Prefetch has kept of these versions, unless it has been listed since.
func (s *Store) DropPrefetched(ids ...block.VersionID) { s.deleter.Run(s.index.DropPrefetched(ids...)) }
