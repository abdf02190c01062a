package gossip

import (
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

// These timeouts are short, because every start of a node waits this long for a silent
// member.
const (
	identifyTimeout = 500 * time.Millisecond
	inquiryTimeout  = identifyTimeout + 250*time.Millisecond
)

var (
	identifyCall = wire.Method[struct{}, run]{Name: "gossip.identify"}
	inquireCall  = wire.Method[block.NodeID, Survey]{Name: "gossip.inquire"}
)

// Survey is what a starting node learns from Inquire, before it joins the gossip.
type Survey struct {
	Running []block.Node // runs of the same node that have answered
	Masters []block.Node // the masters that the members know, except the node itself
}

// Inquire asks the members at some addresses whether a node is already running. The caller
// has not joined the gossip, so no member mistakes it for that node.
func Inquire(endpoint *wire.Endpoint, id block.NodeID, addrs []string) (all Survey) {
	for _, survey := range callEach(endpoint, inquireCall, addrs, inquiryTimeout, id) {
		all.Running = append(all.Running, survey.Running...)
		for _, master := range survey.Masters {
			if master.ID != id && !slices.Contains(all.Masters, master) {
				all.Masters = append(all.Masters, master)
			}
		}
	}
	return all
}

func (c *Cluster) answerInquiries() {
	identifyCall.Handle(c.config.Endpoint, func(struct{}) (run, error) { return c.table.selfRun(), nil })
	inquireCall.Handle(c.config.Endpoint, func(id block.NodeID) (Survey, error) {
		if id == c.table.self {
			return Survey{Running: []block.Node{c.table.selfRun().Node}}, nil
		}
		survey := Survey{Masters: c.Masters()}
		for _, r := range c.answeringRuns(id) {
			survey.Running = append(survey.Running, r.Node)
		}
		return survey, nil
	})
}

// Duplicate is another live run of this same node.
type Duplicate struct {
	block.Node
	Earlier bool // it started before this one
}

// Duplicates lists the other runs of this node that gossip knows of, and that answer.
func (c *Cluster) Duplicates() (duplicates []Duplicate) {
	self := c.table.selfRun()
	for _, r := range c.answeringRuns(self.ID) {
		if r.Run != self.Run { // an earlier run's address may lead here
			duplicates = append(duplicates, Duplicate{r.Node, r.Started < self.Started})
		}
	}
	return duplicates
}

// answeringRuns calls each known run of a node, and returns those that answer. Gossip
// alone cannot tell, since it lists a run for seconds after its death.
func (c *Cluster) answeringRuns(id block.NodeID) []run {
	var addrs []string
	for _, r := range c.table.runsOf(id) {
		addrs = append(addrs, r.Addr)
	}
	answers := callEach(c.config.Endpoint, identifyCall, addrs, identifyTimeout, struct{}{})
	return slices.DeleteFunc(answers, func(r run) bool { return r.ID != id })
}

// callEach calls all the addresses but the endpoint's own at once, and returns the answers.
func callEach[Req, Rep any](endpoint *wire.Endpoint, method wire.Method[Req, Rep], addrs []string, timeout time.Duration, req Req) (replies []Rep) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, addr := range slices.Compact(slices.Sorted(slices.Values(addrs))) {
		if addr == endpoint.Addr() {
			continue
		}
		calls.Go(func() {
			if reply, err := method.Call(endpoint, addr, timeout, req); err == nil {
				mu.Lock()
				defer mu.Unlock()
				replies = append(replies, reply)
			}
		})
	}
	calls.Wait()
	return replies
}
