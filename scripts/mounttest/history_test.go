//go:build mount

package mounttest

import (
	"cmp"
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

const clientsPerNode = 2

var clientActions = flag.Int("actions", 100, "how many actions each client of TestHistories takes")

// TestHistories checks that concurrent puts, gets, renames and removals are linearizable.
func TestHistories(t *testing.T) {
	for _, kind := range []struct {
		name, level string
		names       []string
	}{
		{"BlockIds", "MEMORY_AND_DISK", blockIDs},
		{"ReplicatedBlockIds", "DISK_ONLY_2", blockIDs},
		{"PlainNames", "MEMORY_AND_DISK", plainNames},
	} {
		t.Run(kind.name, func(t *testing.T) {
			c, h := startCluster(t), newHistory()
			require.NoError(t, unix.Setxattr(c[0].mount, levelAttr, []byte(kind.level), 0))
			drafts := make([]sync.RWMutex, len(c))
			require.NoError(t, c.together(clientsPerNode, func(n *node, worker int) error {
				client := client{
					dice: newDice(*seed<<8 + uint64(worker)), id: worker, node: n,
					names: kind.names[:historyNames], history: h, draft: &drafts[worker%len(c)],
				}
				return client.run(*clientActions)
			}), "-seed %d", *seed)
			assert.NoError(t, checkLinearizable[directory](h.names), "names")
			for file, steps := range h.files {
				assert.NoError(t, checkLinearizable[versionID](steps), "file %d", file)
			}
		})
	}
}

// history is the steps that clients have taken: on the names, and on each file.
type history struct {
	start time.Time
	mu    sync.Mutex
	names []porcupine.Operation
	files map[fileID][]porcupine.Operation
}

func newHistory() *history {
	return &history{start: time.Now(), files: map[fileID][]porcupine.Operation{}}
}

// timed runs a call, and returns an operation that spans it.
func (h *history) timed(client int, call func() error) (porcupine.Operation, error) {
	span := porcupine.Operation{ClientId: client, Call: int64(time.Since(h.start))}
	err := call()
	span.Return = int64(time.Since(h.start))
	return span, err
}

func (h *history) onNames(span porcupine.Operation, s step[directory]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	span.Input = s
	h.names = append(h.names, span)
}

func (h *history) onFile(file fileID, span porcupine.Operation, s step[versionID]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	span.Input = s
	h.files[file] = append(h.files[file], span)
}

// checkLinearizable fails with the steps around the point that no order gets past.
func checkLinearizable[S comparable](steps []porcupine.Operation) error {
	const around = 15
	slices.SortFunc(steps, func(a, b porcupine.Operation) int { return cmp.Compare(a.Return, b.Return) })
	result, info := porcupine.CheckOperationsVerbose(specification[S](), steps, 0)
	if result == porcupine.Ok {
		return nil
	}
	stuck := 0
	for _, order := range info.PartialLinearizations()[0] {
		stuck = max(stuck, len(order))
	}
	var lines strings.Builder
	for _, s := range steps[max(stuck-around, 0):min(stuck+around, len(steps))] {
		fmt.Fprintf(&lines, "\n%d to %d µs, client %d: %T %+[4]v", s.Call/1000, s.Return/1000, s.ClientId, s.Input)
	}
	return fmt.Errorf("not linearizable after %d steps:%s", stuck, lines.String())
}
