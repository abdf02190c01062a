package monitor

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	// scrapeWait is how long a scrape waits for the cluster's figures. Prometheus gives it 10 s.
	scrapeWait = 5 * time.Second
	maxScrapes = 8
)

func (m *monitor) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Describe declares no metrics, because the cluster's metrics are present only while a
// master answers.
func (m *monitor) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *monitor) Collect(out chan<- prometheus.Metric) {
	s := scrape{out: out}
	answered := m.node.Registered() && m.collectCluster(s)
	// The node's own figures come last, since the wait for a master would have aged them.
	s.node(m.node.Self(), m.node.Load())
	s.gauge("registered", "1 while the node is in touch with a master.", oneIf(answered && m.node.Registered()))
}

// collectCluster leaves out what the master does not give in time, and reports whether it answered at all.
func (m *monitor) collectCluster(s scrape) bool {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeWait)
	defer cancel()
	sample, err := m.samples.get(ctx)
	if err != nil {
		return false
	}
	s.members(sample.Status)
	if overview, err := m.overviews.get(ctx); err == nil {
		s.census(overview.Census)
		s.gauge("cluster_count_age_seconds", "How long ago the blocks were counted.", int64(overview.Age.Seconds()))
	}
	return true
}

// scrape sends metrics, all with the same labels.
type scrape struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s scrape) with(label, value string) scrape {
	return scrape{s.out, prometheus.Labels{label: value}}
}

func (s scrape) send(kind prometheus.ValueType, name, help string, value int64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("blockfs_"+name, help, nil, s.labels), kind, float64(value))
}

func (s scrape) gauge(name, help string, value int64) {
	s.send(prometheus.GaugeValue, name, help, value)
}

func (s scrape) counter(name, help string, value int64) {
	s.send(prometheus.CounterValue, name+"_total", help, value)
}

func (s scrape) count(name, blocks string, count block.Count) {
	s.counter(name+"_blocks", "Blocks "+blocks+".", count.Blocks)
	s.counter(name+"_bytes", "Size of the blocks "+blocks+".", count.Bytes)
}

func (s scrape) space(name, help string, space block.Space) {
	s.with("tier", "memory").gauge(name+"_bytes", help, space.Memory)
	s.with("tier", "disk").gauge(name+"_bytes", help, space.Disk)
}

func (s scrape) node(self block.Node, load proto.Load) {
	s.count("written", "published by this node; an amended one counts for what it adds", load.Written)
	for tier, count := range map[string]block.Count{"memory": load.Hits.Memory, "disk": load.Hits.Disk, "remote": load.Hits.Remote} {
		s.with("tier", tier).count("opened", "opened for reading, by where they were found", count)
	}
	for kind, count := range map[string]block.Count{"spilled": load.Evictions.Spilled, "dropped": load.Evictions.Dropped, "cached": load.Evictions.Cached} {
		s.with("kind", kind).count("evicted", "whose copy here made way for another", count)
	}
	s.counter("sent_bytes", "Block bytes sent to peers.", load.Sent)
	s.counter("received_bytes", "Block bytes received from peers.", load.Received)
	s.counter("errors", "Calls on the mount that failed with a cause that status shows.", load.Errors)
	s.space("capacity", "The tier's budget.", self.Capacity)
	s.space("used", "What copies and drafts take of the tier.", load.Used)
	s.space("cached", "The part of what is used that is cached copies.", load.Cached)
	s.space("free", "What is left of the tier.", load.Free)
	s.gauge("reserved_bytes", "Memory that is lent to commands.", load.Reserved)
	s.gauge("disk_problems", "Warnings about this node's disks.", int64(len(load.Problems)))
}

func (s scrape) members(status proto.Status) {
	var masters int64
	for _, m := range status.Masters {
		masters += oneIf(m.Live)
	}
	live, away := s.with("state", "live"), s.with("state", "away")
	const nodesHelp, mastersHelp = "Nodes that have joined, and not been forgotten.", "Masters of the cluster."
	live.gauge("cluster_nodes", nodesHelp, int64(len(status.Nodes)))
	away.gauge("cluster_nodes", nodesHelp, int64(len(status.Away)))
	live.gauge("cluster_masters", mastersHelp, masters)
	away.gauge("cluster_masters", mastersHelp, int64(len(status.Masters))-masters)
	s.gauge("cluster_repairing_blocks", "Blocks that are waiting to gain or lose a replica.", int64(status.Repairing))
}

func (s scrape) census(census proto.Census) {
	s.gauge("cluster_blocks", "Blocks in the cluster.", int64(census.Blocks))
	s.gauge("cluster_bytes", "Size of all blocks, each counted once.", census.Bytes)
	s.gauge("cluster_under_replicated_blocks", "Blocks with fewer replicas than their level asks.", int64(census.UnderReplicated))
	s.gauge("cluster_lost_blocks", "Blocks with no copy on a live node.", int64(census.Lost))
}

func oneIf(condition bool) int64 {
	if condition {
		return 1
	}
	return 0
}
