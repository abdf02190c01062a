package monitor

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Rate is a block.Count per second.
type Rate struct {
	Blocks float64 `json:"blocks"`
	Bytes  float64 `json:"bytes"`
}

// Rates is a block.Activity per second.
type Rates struct {
	Written    Rate    `json:"written"`
	Opened     Rate    `json:"opened"` // the sum of the hits
	MemoryHits Rate    `json:"memory_hits"`
	DiskHits   Rate    `json:"disk_hits"`
	RemoteHits Rate    `json:"remote_hits"`
	Evicted    Rate    `json:"evicted"`
	Sent       float64 `json:"sent"`
	Received   float64 `json:"received"`
	Errors     float64 `json:"errors"`
}

// NodeRates is how full and how busy a node is.
type NodeRates struct {
	Name     string      `json:"name,omitempty"`
	Used     block.Space `json:"used"`
	Capacity block.Space `json:"capacity"`
	Rates    `json:"per_second"`
	// Silent marks a node that has not reported between the samples, so that its rates are unknown.
	Silent bool `json:"silent,omitempty"`
}

// Throughput is what happened between two samples.
type Throughput struct {
	Total NodeRates   `json:"total"`
	Nodes []NodeRates `json:"nodes"` // as in the later sample
}

// Between returns the rates between two samples. It times each node by that node's own
// clock, since its figures can be a heartbeat old. A node that has only just started, or
// come back, counts as idle.
func Between(before, after []proto.NodeStatus) Throughput {
	earlier := map[uint64]block.Activity{}
	for _, n := range before {
		earlier[n.Run] = n.Activity
	}
	t := Throughput{Nodes: make([]NodeRates, len(after))}
	for i, n := range after {
		t.Nodes[i].Name, t.Nodes[i].Silent = n.Name, n.Uptime != 0 && n.Uptime == earlier[n.Run].Uptime
		t.Nodes[i].add(n, earlier[n.Run])
		t.Total.add(n, earlier[n.Run])
	}
	return t
}

func (r *NodeRates) add(now proto.NodeStatus, was block.Activity) {
	r.Used.Memory, r.Used.Disk = r.Used.Memory+now.Used.Memory, r.Used.Disk+now.Used.Disk
	r.Capacity.Memory, r.Capacity.Disk = r.Capacity.Memory+now.Capacity.Memory, r.Capacity.Disk+now.Capacity.Disk
	seconds := now.Uptime - was.Uptime
	if was.Uptime == 0 || seconds <= 0 {
		return
	}
	perSecond := func(now, was int64) float64 { return float64(now-was) / seconds }
	count := func(now, was block.Count, into ...*Rate) {
		for _, rate := range into {
			rate.Blocks += perSecond(now.Blocks, was.Blocks)
			rate.Bytes += perSecond(now.Bytes, was.Bytes)
		}
	}
	count(now.Written, was.Written, &r.Written)
	count(now.Hits.Memory, was.Hits.Memory, &r.MemoryHits, &r.Opened)
	count(now.Hits.Disk, was.Hits.Disk, &r.DiskHits, &r.Opened)
	count(now.Hits.Remote, was.Hits.Remote, &r.RemoteHits, &r.Opened)
	count(now.Evictions.Spilled, was.Evictions.Spilled, &r.Evicted)
	count(now.Evictions.Dropped, was.Evictions.Dropped, &r.Evicted)
	count(now.Evictions.Cached, was.Evictions.Cached, &r.Evicted)
	r.Sent += perSecond(now.Sent, was.Sent)
	r.Received += perSecond(now.Received, was.Received)
	r.Errors += perSecond(now.Errors, was.Errors)
}
