package monitor

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/control"
	"github.com/blockfs/blockfs/master/proto"
)

const (
	goodToken   = "0123456789abcdef"
	privateName = "salaries\u202e\xff<b>"
)

var apiPaths = []string{"/api/nodes", "/api/storage", "/api/search?q=p"}

// fakeNode has the private name wherever a name can be.
type fakeNode struct {
	cutOff   bool
	hung     bool          // its master is
	delay    time.Duration // of an overview
	surveys  atomic.Int32
	searched string
}

var privateBlock = proto.BlockSummary{Path: privateName, Holders: 1, Copies: []proto.CopySummary{{Node: privateName}}}

func (n *fakeNode) Self() block.Node { return block.Node{Name: privateName, Host: privateName} }
func (n *fakeNode) Registered() bool { return !n.cutOff }

func (n *fakeNode) Load() proto.Load {
	return proto.Load{Activity: block.Activity{Hits: block.Hits{Disk: block.Count{Blocks: 3, Bytes: 300}}}, Problems: []string{privateName}}
}

func (n *fakeNode) Sample(ctx context.Context) (proto.Status, error) {
	if n.hung {
		<-ctx.Done()
		return proto.Status{}, ctx.Err()
	}
	return proto.Status{Nodes: []proto.NodeStatus{{Node: n.Self()}}, Away: []string{privateName}, Warnings: []string{privateName}}, nil
}

func (n *fakeNode) Overview(context.Context) (proto.Overview, error) {
	n.surveys.Add(1)
	time.Sleep(n.delay)
	return proto.Overview{
		Census: proto.Census{Lost: 7}, LostBlocks: []proto.BlockSummary{privateBlock},
		Directories: proto.Largest{Top: []proto.Collection{{Path: privateName}}},
	}, nil
}

func (n *fakeNode) Search(_ context.Context, text string) (proto.SearchResult, error) {
	n.searched = text
	return proto.SearchResult{Blocks: []proto.BlockSummary{privateBlock}}, nil
}

type site struct{ http.Handler }

func siteOf(t *testing.T, n Node) site {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, tokenName), []byte("\ufeff "+goodToken+"\r\n"), 0o600))
	token, err := ensureToken(dir)
	require.NoError(t, err)
	return site{newHandler(n, func() []control.Failure { return []control.Failure{{Name: privateName, Cause: privateName}} }, token)}
}

func (s site) ask(method, path, authorization string) *httptest.ResponseRecorder {
	req, reply := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
	req.Header.Set("Authorization", authorization)
	s.ServeHTTP(reply, req)
	return reply
}

func (s site) get(path string) *httptest.ResponseRecorder {
	return s.ask("GET", path, "bearer "+goodToken)
}

func TestNoNameIsGivenWithoutTheToken(t *testing.T) {
	s := siteOf(t, &fakeNode{})
	for _, path := range apiPaths {
		for _, wrong := range []string{"", "Bearer", "Bearer " + goodToken[1:], "Bearer " + goodToken + "0", "Basic " + goodToken, goodToken} {
			require.Equal(t, http.StatusUnauthorized, s.ask("GET", path, wrong).Code, "%s with %q", path, wrong)
		}
		require.Equal(t, http.StatusMethodNotAllowed, s.ask("POST", path, "Bearer "+goodToken).Code)
	}
	for _, path := range []string{"/", "/page.js", "/healthz", "/metrics"} {
		reply := s.ask("GET", path, "")
		require.Equal(t, http.StatusOK, reply.Code, path)
		require.NotContains(t, reply.Body.String(), "salaries", path)
		require.Equal(t, policy, reply.Header().Get("Content-Security-Policy"))
	}
}

func TestNamesReachThePageInPrintableForm(t *testing.T) {
	n := &fakeNode{}
	s := siteOf(t, n)
	quoted, err := json.Marshal(`"salaries\u202e\xff<b>"`)
	require.NoError(t, err)
	for _, path := range apiPaths {
		body := s.get(path).Body.String()
		require.Contains(t, body, string(quoted), path)
		require.NotContains(t, body, "salaries\u202e", path)
	}
	for typed, want := range map[string]string{block.Printable(privateName): privateName, `"quoted"`: `"quoted"`, "'a'": "'a'"} {
		s.get("/api/search?q=" + url.QueryEscape(typed))
		require.Equal(t, want, n.searched)
	}
	require.Equal(t, http.StatusBadRequest, s.get("/api/search?q="+strings.Repeat("x", maxQuery+1)).Code)
}

func TestMetricsAreWellFormedAndDocumented(t *testing.T) {
	body := siteOf(t, &fakeNode{}).get("/metrics").Body.String()
	require.Contains(t, body, "\nblockfs_opened_bytes_total{tier=\"disk\"} 300\n")
	require.Contains(t, body, "\nblockfs_cluster_lost_blocks 7\n")
	problems, err := promlint.New(strings.NewReader(body)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)

	docs, err := os.ReadFile("../../docs/monitoring.md")
	require.NoError(t, err)
	for line := range strings.Lines(body) {
		if name, ok := strings.CutPrefix(line, "# TYPE blockfs_"); ok {
			require.True(t, strings.Contains(string(docs), "`"+strings.Fields(name)[0]+"`"), name)
		}
	}
}

func TestANodeWithoutAMasterSaysSoAtOnce(t *testing.T) {
	s := siteOf(t, &fakeNode{cutOff: true})
	for _, path := range append(apiPaths, "/healthz") {
		require.Equal(t, http.StatusServiceUnavailable, s.get(path).Code, path)
	}
	metrics := s.get("/metrics").Body.String()
	require.Contains(t, metrics, "\nblockfs_registered 0\n")
	require.NotContains(t, metrics, "blockfs_cluster_")
}

func TestAHungMasterIsNotPassedOffAsLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := siteOf(t, &fakeNode{hung: true})
		require.Equal(t, "the master does not answer\n", s.get("/api/nodes").Body.String())
		metrics := s.get("/metrics").Body.String()
		require.Contains(t, metrics, "\nblockfs_registered 0\n")
		require.NotContains(t, metrics, "blockfs_cluster_")
		time.Sleep(replyTimeout) // for the call to end
	})
}

func TestViewersShareASlowSurveyAndAScrapeDoesWithout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := &fakeNode{delay: 2 * scrapeWait}
		s := siteOf(t, n)
		var viewers sync.WaitGroup
		var served atomic.Int32
		for range 20 {
			viewers.Go(func() { served.Add(int32(oneIf(s.get("/api/storage").Code == http.StatusOK))) })
		}
		metrics := s.get("/metrics").Body.String()
		require.Contains(t, metrics, "blockfs_cluster_nodes")
		require.NotContains(t, metrics, "blockfs_cluster_blocks")
		viewers.Wait()
		s.get("/api/storage")
		require.EqualValues(t, 20, served.Load())
		require.EqualValues(t, 1, n.surveys.Load())
	})
}

func TestTheTokenIsMadeOnceAndAWeakOneIsRefused(t *testing.T) {
	dir := t.TempDir()
	first, err := ensureToken(dir)
	require.NoError(t, err)
	again, err := ensureToken(dir)
	require.NoError(t, err)
	require.Equal(t, first, again)
	other, err := ensureToken(t.TempDir())
	require.NoError(t, err)
	require.NotEqual(t, first.hash, other.hash)

	for _, weak := range []string{"", "short", "two words that are long enough"} {
		require.NoError(t, os.WriteFile(first.path, []byte(weak), 0o600))
		_, err = ensureToken(dir)
		require.ErrorContains(t, err, "delete it")
	}
}
