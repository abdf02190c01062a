// Package monitor shows what a cluster is doing: as rates, and over HTTP as
// metrics, a health check and a page. It changes nothing.
//
// Invariants:
//   - Without the token, no reply has the name of a block, directory or node.
//   - However many ask, the master gets one call of each kind at a time.
package monitor

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	maxConnections = 128
	maxRequestSize = 8 << 10
	requestTimeout = 5 * time.Second  // to send a request
	replyTimeout   = 30 * time.Second // to find its answer, and again to send that
	idleTimeout    = 30 * time.Second

	// policy lets the page load its own files and nothing else, and forbids it to parse text as markup.
	policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"
)

//go:embed page
var embedded embed.FS

var (
	errNoMaster     = errors.New("the node cannot reach a master")
	errSilentMaster = errors.New("the master does not answer")
)

// Node is what a monitor needs of the node that it runs in.
type Node interface {
	Self() block.Node
	Load() proto.Load
	Registered() bool
	Sample(context.Context) (proto.Status, error)
	Overview(context.Context) (proto.Overview, error)
	Search(ctx context.Context, text string) (proto.SearchResult, error)
}

// Failures lists the recent failed calls on the node's mount, oldest first.
type Failures func() []control.Failure

type monitor struct {
	node      Node
	failures  Failures
	samples   sharedResult[sample]
	overviews sharedResult[proto.Overview]
	searching chan struct{} // one at a time
}

// Serve answers on a listener until stop is called. The token is in the state
// directory, and is made if there is none.
func Serve(listener net.Listener, n Node, failures Failures, stateDir string, log *slog.Logger) (stop func() error, err error) {
	token, err := ensureToken(stateDir)
	if err != nil {
		return nil, err
	}
	server := &http.Server{
		Handler:        newHandler(n, failures, token),
		MaxHeaderBytes: maxRequestSize,
		ReadTimeout:    requestTimeout, WriteTimeout: 2 * replyTimeout, IdleTimeout: idleTimeout,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(netutil.LimitListener(listener, maxConnections)); !errors.Is(err, http.ErrServerClosed) {
			log.Error("cannot serve HTTP", "error", err)
		}
	}()
	log.Info("serving HTTP", "url", "http://"+listener.Addr().String(), "token_file", token.path)
	return server.Close, nil
}

func newHandler(n Node, failures Failures, token token) http.Handler {
	m := &monitor{node: n, failures: failures, searching: make(chan struct{}, 1)}
	m.samples.fetch = m.sample
	m.overviews.fetch = func(ctx context.Context, _ proto.Overview) (proto.Overview, error) { return n.Overview(ctx) }

	page, _ := fs.Sub(embedded, "page") // the name is valid
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /healthz", m.health)
	mux.Handle("GET /metrics", m.metricsHandler())
	mux.Handle("GET /api/nodes", token.require(serveJSON(n, m.nodes)))
	mux.Handle("GET /api/storage", token.require(serveJSON(n, m.storage)))
	mux.Handle("GET /api/search", token.require(serveJSON(n, m.search)))

	timed := http.TimeoutHandler(mux, replyTimeout, "the master has not answered in time")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "no-referrer")
		w.Header().Set("Cache-Control", "no-store")
		timed.ServeHTTP(w, r)
	})
}

func (m *monitor) health(w http.ResponseWriter, _ *http.Request) {
	if !m.node.Registered() {
		http.Error(w, errNoMaster.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
