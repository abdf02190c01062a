package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/proto"
)

// These are the types that the page receives as JSON. All their text has been through
// block.Printable, because JSON would mangle a name that is not UTF-8, and a browser would
// obey bidirectional controls in one.

type nodesView struct {
	Self     string        `json:"self"`
	Live     bool          `json:"live"` // the rates have been measured
	Total    NodeRates     `json:"total"`
	Nodes    []nodeView    `json:"nodes"`
	Away     []awayView    `json:"away"`
	Failures []failureView `json:"failures"` // on this node's mount, latest first
	Warnings []string      `json:"warnings"`
}

type nodeView struct {
	NodeRates
	Role    string      `json:"role"`
	Address string      `json:"address"`
	Host    string      `json:"host"`
	Cached  block.Space `json:"cached"`
	Copies  int         `json:"copies"`
	Errors  int64       `json:"errors"` // failed calls since the node started
}

type awayView struct {
	Name string `json:"name"`
	Role string `json:"role"`
}

type failureView struct {
	control.Failure
	Age float64 `json:"age"` // in seconds, since the viewer's clock may differ
}

func viewFailure(f control.Failure) failureView {
	f.Name, f.Cause = block.Printable(f.Name), block.Printable(f.Cause)
	return failureView{f, time.Since(f.Time).Seconds()}
}

func viewNodes(self block.Node, s sample, failures []control.Failure) nodesView {
	view := nodesView{
		Self: block.Printable(self.Name), Live: s.live, Total: s.throughput.Total,
		Warnings: each(s.Warnings, block.Printable), Failures: each(failures, viewFailure), Nodes: []nodeView{},
		Away: each(s.Away, func(name string) awayView { return awayView{block.Printable(name), s.RoleOfAway(name)} }),
	}
	slices.Reverse(view.Failures)
	for i, n := range s.Nodes {
		rates := s.throughput.Nodes[i]
		rates.Name = block.Printable(n.Name)
		view.Nodes = append(view.Nodes, nodeView{rates, s.RoleOf(n), n.Addr, block.Printable(n.Host), n.Cached, n.Copies, n.Errors})
	}
	return view
}

type storageView struct {
	proto.Census
	Age         float64     `json:"age"` // in seconds
	Groups      largestView `json:"groups"`
	Directories largestView `json:"directories"`
	LostBlocks  []blockView `json:"lost_blocks"`
	ShortBlocks []blockView `json:"under_replicated_blocks"`
}

type largestView struct {
	Top   []collectionView `json:"top"`
	Total int              `json:"total"`
}

type collectionView struct {
	proto.Census
	Path   string      `json:"path"`
	Group  string      `json:"group,omitempty"`
	Level  string      `json:"level"`
	Cached int         `json:"cached"`
	Stored block.Space `json:"stored"`
}

func viewStorage(o proto.Overview) storageView {
	return storageView{
		Census: o.Census, Age: o.Age.Seconds(),
		Groups:      largestView{each(o.Groups.Top, viewCollection), o.Groups.Total},
		Directories: largestView{each(o.Directories.Top, viewCollection), o.Directories.Total},
		LostBlocks:  each(o.LostBlocks, viewBlock), ShortBlocks: each(o.ShortBlocks, viewBlock),
	}
}

func viewCollection(c proto.Collection) collectionView {
	view := collectionView{Census: c.Census, Path: block.Printable(c.Path), Level: "mixed", Cached: c.Cached, Stored: c.Stored}
	if c.Level != 0 {
		view.Level = c.Level.String()
	}
	if c.Group.Family != "" {
		view.Group = fmt.Sprint(c.Group.Family, " ", c.Group.Number)
	}
	return view
}

type searchView struct {
	Blocks  []blockView `json:"blocks"`
	More    bool        `json:"more"`
	TakenAs string      `json:"taken_as"`
}

type blockView struct {
	Path    string   `json:"path"`
	Size    int64    `json:"size"`
	Level   string   `json:"level"`
	Copies  []string `json:"copies"`
	Holders int      `json:"holders"` // the number of copies; Copies has the first few
	// For a lost block, the away nodes that are known to have it, or else those that may.
	KeptBy      []string `json:"kept_by"`
	MaybeKeptBy []string `json:"maybe_kept_by"`
}

func viewBlock(s proto.BlockSummary) blockView {
	copies := each(s.Copies, func(c proto.CopySummary) string {
		return fmt.Sprintf("%s %s %s", block.Printable(c.Node), c.Tiers, c.Role)
	})
	return blockView{block.Printable(s.Path), s.Size, s.Level.String(), copies, s.Holders, each(s.KeptBy, block.Printable), each(s.MaybeKeptBy, block.Printable)}
}

// each converts a list, and never gives nil, which would be JSON's null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
