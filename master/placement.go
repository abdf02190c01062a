package master

import (
	"math/rand/v2"
	"slices"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/drains"
	"github.com/blockfs/blockfs/master/locations"
	"github.com/blockfs/blockfs/master/placement"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// lowDisk is the free space below which a node counts as full.
const lowDisk = 64 << 20

// placer chooses nodes for new replicas.
type placer struct {
	*term
	sessions  *sessions.Table
	locations *locations.Table
	drains    *drains.Table
}

// place answers with too few nodes only if the cluster has no more.
func (p *placer) place(caller sessions.Caller, req proto.PlaceRequest) (proto.PlaceReply, error) {
	if err := p.awaitStage(caller, p.namesOpen); err != nil {
		return proto.PlaceReply{}, err
	}
	if reply := p.choose(req); len(req.Have)+len(reply.Nodes) >= req.Level.Replicas() {
		return reply, nil
	}
	if err := p.awaitStage(caller, p.tookOver); err != nil { // there may be more nodes than have registered
		return proto.PlaceReply{}, err
	}
	return p.choose(req), nil
}

func (p *placer) choose(req proto.PlaceRequest) proto.PlaceReply {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.chooseLocked(req)
}

// chooseLocked chooses among the nodes that have a session now. It breaks ties at random.
func (p *placer) chooseLocked(req proto.PlaceRequest) (reply proto.PlaceReply) {
	var have []block.Node
	var candidates []placement.Candidate
	for s := range p.sessions.All() {
		switch id := s.Node.ID; {
		case slices.Contains(req.Have, id):
			have = append(have, s.Node)
		case p.drains.Draining(id):
		case slices.Contains(req.Failed, id):
			reply.FailedAlive = append(reply.FailedAlive, id)
		default:
			candidates = append(candidates, placement.Candidate{
				Node:       s.Node,
				Unreliable: s.Unreliable() || s.DiskHung,
				Full:       req.Level.Disk() && s.Load.Free.Disk < lowDisk,
				HasBytes:   p.locations.Holds(id, req.Base),
			})
		}
	}
	rand.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	reply.Nodes = placement.Choose(candidates, have, req.Level.Replicas()-len(req.Have))
	return reply
}
