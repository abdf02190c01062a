package node

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"unicode"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/private"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	maxLabel           = 64 // bytes in a name, host or rack, which gossip carries
	maxRememberedPeers = 8
)

// identity is what a node remembers of itself between runs.
type identity struct {
	Cluster block.ClusterID `json:"cluster"`
	Node    block.NodeID    `json:"node"`
	Name    string          `json:"name"`
	Master  bool            `json:"master"`
	LastRun uint64          `json:"last_run"`
	Addr    string          `json:"address"`
	Peers   []string        `json:"peers"`
}

var identityMarker = private.Marker[identity]{Name: "node.json", Format: 1}

// state is a node's locked state directory.
type state struct {
	identity
	dir *private.Dir
}

func openState(cfg Config) (*state, error) {
	dir, err := private.Open(cfg.StateDir)
	if err != nil {
		return nil, err
	}
	s := &state{dir: dir}
	if err := s.identify(cfg); err != nil {
		dir.Close()
		return nil, err
	}
	return s, nil
}

func (s *state) identify(cfg Config) (err error) {
	var known bool
	if s.identity, known, err = identityMarker.Read(s.dir); err != nil {
		return err
	}
	if !known {
		s.Node = block.NodeID(strings.ToLower(rand.Text()))
		if s.Master = len(cfg.Join) == 0; s.Master {
			s.Cluster = block.ClusterID(strings.ToLower(rand.Text()))
		}
	}
	if cfg.Master && !s.Master {
		return block.ErrUnsupported.Errorf("a cluster has one master, its founder: leave out --master")
	}
	const suffix = 6
	host, _, _ := strings.Cut(cfg.Host, ".")
	s.Name = cmp.Or(cfg.Name, s.Name, host[:min(len(host), maxLabel-suffix-1)]+"-"+string(s.Node[:suffix]))
	return cmp.Or(checkLabel("host", cfg.Host), checkLabel("rack", cfg.Rack), checkLabel("name", s.Name))
}

// checkLabel keeps a label to one word, since reports are split at white space.
func checkLabel(what, label string) error {
	unfit := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) || r == unicode.ReplacementChar }
	if len(label) > maxLabel || strings.ContainsFunc(label, unfit) {
		return block.ErrInvalid.Errorf("%s %q: want at most %d bytes of printable text, without spaces", what, label, maxLabel)
	}
	return nil
}

// secret loads the cluster's secret. Only a founder may make one.
func (s *state) secret(cfg Config) (wire.Secret, error) {
	if s.Master && s.LastRun == 0 {
		return wire.EnsureSecret(cfg.SecretFile)
	}
	return wire.LoadSecret(cfg.SecretFile)
}

// seeds lists where the cluster may be found.
func (s *state) seeds(cfg Config) []string {
	return slices.Compact(slices.Concat(cfg.Join, s.Peers))
}

func (s *state) save() error { return identityMarker.Write(s.dir, s.identity) }

// remember saves what lets the node come back without --join.
func (s *state) remember(n *Node) error {
	s.LastRun = n.master.Run()
	members := slices.DeleteFunc(n.gossip.Members(), func(m block.Node) bool { return m.ID == s.Node })
	if len(members) > 0 {
		var peers []string
		if m, found := n.gossip.Master(); found && !s.Master {
			peers = append(peers, m.Addr)
		}
		for _, addr := range slices.Concat(addressesOf(members), s.Peers) {
			if len(peers) < maxRememberedPeers && !slices.Contains(peers, addr) {
				peers = append(peers, addr)
			}
		}
		s.Peers = peers
	}
	return s.save()
}

func addressesOf(nodes []block.Node) []string {
	addrs := make([]string, len(nodes))
	for i, node := range nodes {
		addrs[i] = node.Addr
	}
	return addrs
}
