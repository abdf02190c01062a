package identity

import (
	"cmp"
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/master/catalog"
)

const (
	// maxLabel bounds the bytes in a name, host or rack, which gossip carries.
	maxLabel = 64
	maxPeers = 12
)

var recordFile = statedir.Marker[Record]{Name: "node.json", Format: 1}

// nodeIDPattern is that of newID. It is checked because an id becomes part of a path that is deleted.
var nodeIDPattern = regexp.MustCompile("^[a-z2-7]{26,}$")

func newID() string { return strings.ToLower(rand.Text()) }

// Record is what a node remembers of itself between runs. It is a stored format.
type Record struct {
	Cluster      block.ClusterID  `json:"cluster"`
	Node         block.NodeID     `json:"node"`
	Name         string           `json:"name"`
	Master       bool             `json:"master"`        // for good: the others may count on its vote
	Joined       bool             `json:"joined"`        // rather than founded the cluster
	OtherMasters bool             `json:"other_masters"` // it has known some
	LastRun      uint64           `json:"last_run"`      // 0 until it has first registered
	Known        catalog.Position `json:"known"`         // the latest durable point of the catalog that it has heard of
	Addr         string           `json:"address"`
	Peers        []string         `json:"peers"` // addresses, those of masters first
	Scrub        scrubPosition    `json:"scrub"`
}

type scrubPosition struct {
	Began time.Time       `json:"began"` // the last whole pass
	After block.VersionID `json:"after"` // how far the next has got
}

// IsFounding reports whether the node is starting a new cluster.
func (r Record) IsFounding() bool { return !r.Joined && r.LastRun == 0 }

// newRecord is a founder's, unless the node has been told whom to join.
func newRecord(opts Options) Record {
	r := Record{Node: block.NodeID(newID()), Master: len(opts.Join) == 0}
	if r.Master {
		r.Cluster = block.ClusterID(newID())
	}
	return r
}

// complete fills in what follows from the rest of the record, and from this run's options.
func (r *Record) complete(opts Options) error {
	r.Joined = r.Joined || !r.Master
	if r.Scrub.Began.IsZero() {
		r.Scrub.Began = time.Now()
	}
	const suffix = 6
	host, _, _ := strings.Cut(opts.Host, ".")
	r.Name = cmp.Or(opts.Name, r.Name, host[:min(len(host), maxLabel-suffix-1)]+"-"+string(r.Node[:suffix]))
	return cmp.Or(validateLabel("host", opts.Host), validateLabel("rack", opts.Rack), validateLabel("name", r.Name))
}

// validateLabel keeps a label to one word, since reports are split at white space.
func validateLabel(what, label string) error {
	unfit := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if len(label) > maxLabel || strings.ContainsFunc(label, unfit) {
		return block.ErrInvalid.Errorf("%s %q: want at most %d bytes of printable text, without spaces", what, label, maxLabel)
	}
	return nil
}

// RememberPeers notes some members' addresses, so that the node can come back without
// --join. Live masters come first, then other live nodes, then those that it knew before.
func (r *Record) RememberPeers(members []block.Node) {
	var masters, plain, peers []string
	for _, member := range members {
		switch {
		case member.ID == r.Node:
		case member.Master:
			masters = append(masters, member.Addr)
		default:
			plain = append(plain, member.Addr)
		}
	}
	for _, addr := range slices.Concat(masters, plain, r.Peers) {
		if len(peers) < maxPeers && !slices.Contains(peers, addr) {
			peers = append(peers, addr)
		}
	}
	r.Peers, r.OtherMasters = peers, r.OtherMasters || len(masters) > 0
}
