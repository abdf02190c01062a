package monitor

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxQuery = 1024
	// maxRateSpan is the longest gap between samples that still gives live rates.
	maxRateSpan = 4 * time.Second
	// sampleWait is how long the page waits for a sample, before it is told that the master is silent.
	sampleWait = 2 * time.Second
)

// sample is the cluster's status, and the throughput since the sample before.
type sample struct {
	proto.Status
	taken      time.Time
	throughput Throughput
	live       bool
}

func (m *monitor) sample(ctx context.Context, last sample) (sample, error) {
	status, err := m.node.Sample(ctx)
	live := time.Since(last.taken) <= maxRateSpan
	if !live {
		last.Nodes = nil
	}
	return sample{status, time.Now(), Between(last.Nodes, status.Nodes), live}, err
}

func serveJSON[View any](n Node, view func(*http.Request) (View, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !n.Registered() {
			http.Error(w, errNoMaster.Error(), http.StatusServiceUnavailable)
			return
		}
		switch reply, err := view(r); {
		case errors.Is(err, block.ErrInvalid):
			http.Error(w, err.Error(), http.StatusBadRequest)
		case err != nil:
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(reply) // fails only if the viewer has gone
		}
	})
}

func (m *monitor) nodes(r *http.Request) (nodesView, error) {
	ctx, cancel := context.WithTimeoutCause(r.Context(), sampleWait, errSilentMaster)
	defer cancel()
	sample, err := m.samples.get(ctx)
	return viewNodes(m.node.Self(), sample, m.failures()), err
}

func (m *monitor) storage(r *http.Request) (storageView, error) {
	overview, err := m.overviews.get(r.Context())
	return viewStorage(overview), err
}

func (m *monitor) search(r *http.Request) (searchView, error) {
	text := r.URL.Query().Get("q")
	if len(text) > maxQuery {
		return searchView{}, block.ErrInvalid.Errorf("a search can have at most %d bytes", maxQuery)
	}
	// A path that is shown in quotes can be pasted as it is.
	if unquoted, err := strconv.Unquote(text); err == nil && block.Printable(unquoted) != unquoted {
		text = unquoted
	}
	select {
	case m.searching <- struct{}{}:
		defer func() { <-m.searching }()
	case <-r.Context().Done():
		return searchView{}, r.Context().Err()
	}
	matches, err := m.node.Search(r.Context(), text)
	return searchView{each(matches.Blocks, viewBlock), matches.More, block.Printable(matches.TakenAs)}, err
}
