package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// maxRevokedNames bounds what a lease remembers.
const maxRevokedNames = 256

// lease says that a node may be caching names in a directory.
type lease struct {
	granted uint64 // its session's count of grants, as of its last
	// revoked holds the names that the node has given up since the last grant.
	// They can change again without another revocation.
	revoked map[proto.RevokedName]struct{}
}

// grant records that a node is about to learn of a directory's names.
func (m *Master) grant(s *session, dir block.Ino) {
	if s.unleased {
		return
	}
	if m.leases[dir] == nil {
		m.leases[dir] = map[*session]*lease{}
	}
	l := m.leases[dir][s]
	if l == nil {
		l = &lease{revoked: map[proto.RevokedName]struct{}{}}
		m.leases[dir][s], s.dirs[dir] = l, struct{}{}
	}
	s.grants++
	l.granted = s.grants
	clear(l.revoked)
}

func (m *Master) releaseLease(s *session, dir block.Ino) {
	delete(s.dirs, dir)
	delete(m.leases[dir], s)
	if len(m.leases[dir]) == 0 {
		delete(m.leases, dir)
	}
}

func (m *Master) releaseLeases(s *session) {
	for dir := range s.dirs {
		m.releaseLease(s, dir)
	}
}
