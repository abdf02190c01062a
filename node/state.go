package node

import (
	"cmp"
	"crypto/rand"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// maxLabel bounds the bytes in a name, host or rack, which gossip carries.
const maxLabel = 64

// identity is what a node remembers of itself between runs.
type identity struct {
	Cluster      block.ClusterID `json:"cluster"`
	Node         block.NodeID    `json:"node"`
	Name         string          `json:"name"`
	Master       bool            `json:"master"`
	Joined       bool            `json:"joined"`        // rather than founded the cluster
	OtherMasters bool            `json:"other_masters"` // it has known some
	LastRun      uint64          `json:"last_run"`
	Known        catalog.Mark    `json:"known"`
	Addr         string          `json:"address"`
	Peers        []string        `json:"peers"`
	Scrub        scrubMark       `json:"scrub"`
}

type scrubMark struct {
	Began time.Time       `json:"began"` // the last whole pass
	After block.VersionID `json:"after"` // how far the next has got
}

var identityMarker = statedir.Marker[identity]{Name: "node.json", Format: 1}

// nodeIDPattern is that of rand.Text. An id becomes part of a path that is deleted.
var nodeIDPattern = regexp.MustCompile("^[a-z2-7]{26,}$")

// state is a node's locked state directory.
type state struct {
	dir      *statedir.Dir
	fresh    bool // it had no identity
	isMaster bool // in this run; identity has that once it is sure to last

	// lastAddr is where the node ran before. If this directory is a copy, the original
	// may be there.
	lastAddr string

	saving sync.Mutex // held during a write, which may hang; taken before mu
	saved  identity

	mu sync.Mutex // needed once the node has started
	identity
}

func openState(cfg Config) (*state, error) {
	dir, err := statedir.Open(cfg.StateDir)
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
	s.saved, s.fresh, s.lastAddr = s.identity, !known, s.Addr
	if s.fresh {
		s.Node = block.NodeID(strings.ToLower(rand.Text()))
		if s.Master = len(cfg.Join) == 0; s.Master {
			s.Cluster = block.ClusterID(strings.ToLower(rand.Text()))
		}
	}
	if !nodeIDPattern.MatchString(string(s.Node)) {
		return block.ErrCorrupt.Errorf("%s/%s is damaged: %q is not a node's id", s.dir.Path, identityMarker.Name, s.Node)
	}
	s.Joined = s.Joined || !s.Master
	s.isMaster = s.Master || cfg.Master
	if s.Scrub.Began.IsZero() {
		s.Scrub.Began = time.Now()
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

func (s *state) founding() bool { return !s.Joined && s.LastRun == 0 }

// secret loads the cluster's secret. Only a founder may make one.
func (s *state) secret(cfg Config) (wire.Secret, error) {
	if s.founding() {
		return wire.EnsureSecret(cfg.SecretFile)
	}
	return wire.LoadSecret(cfg.SecretFile)
}

// seeds lists where the cluster may be found.
func (s *state) seeds(cfg Config) []string {
	return slices.Compact(slices.Concat(cfg.Join, s.Peers))
}

// seedsAndLastAddr adds where the original would be, if this directory is a copy.
func (s *state) seedsAndLastAddr(cfg Config) []string {
	if s.lastAddr == "" {
		return s.seeds(cfg)
	}
	return append(s.seeds(cfg), s.lastAddr)
}

func (s *state) read() identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// edit makes a change for the next save.
func (s *state) edit(change func(*identity)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.identity)
}

func (s *state) save() error {
	s.saving.Lock()
	defer s.saving.Unlock()
	current := s.read()
	if reflect.DeepEqual(current, s.saved) {
		return nil
	}
	err := identityMarker.Write(s.dir, current)
	if err == nil {
		s.saved = current
	}
	return err
}
