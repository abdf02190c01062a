//go:build mount

package mount

import (
	"flag"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/history"
)

const clientsPerNode = 2

var clientActions = flag.Int("actions", 100, "how many actions each client of TestHistories takes")

// TestHistories checks that concurrent puts, gets, renames, removals, links and link counts are linearizable.
func TestHistories(t *testing.T) {
	for _, kind := range []struct {
		name, level string
		names       []string
		withLinks   bool
	}{
		{"BlockIds", "MEMORY_AND_DISK", blockIDs, false},
		{"ReplicatedBlockIds", "DISK_ONLY_2", blockIDs, false},
		{"PlainNames", "MEMORY_AND_DISK", plainNames, false},
		{"LinkedBlockIds", "MEMORY_AND_DISK", blockIDs, true},
		{"LinkedPlainNames", "MEMORY_AND_DISK", plainNames, true},
	} {
		t.Run(kind.name, func(t *testing.T) {
			c, h := startCluster(t), newRecord()
			require.NoError(t, unix.Setxattr(c[0].Mount, levelAttr, []byte(kind.level), 0))
			drafts := make([]sync.RWMutex, len(c))
			require.NoError(t, c.together(clientsPerNode, func(n *cluster.Node, worker int) error {
				client := client{
					random: newRandom(*seed<<8 + uint64(worker)), id: worker, node: n,
					names: kind.names[:historyNames], record: h, draft: &drafts[worker%len(c)],
				}
				return client.run(*clientActions, kind.withLinks)
			}), "-seed %d", *seed)
			assert.NoError(t, history.Check(directory{}, h.names), "names")
			for file, steps := range h.files {
				assert.NoError(t, history.Check(emptyVersion, steps), "file %d", file)
			}
		})
	}
}

// record holds the steps that the clients have taken, on the names and on each file.
type record struct {
	mu    sync.Mutex
	names []history.Event[directory]
	files map[fileID][]history.Event[versionID]
}

func newRecord() *record { return &record{files: map[fileID][]history.Event[versionID]{}} }

func (r *record) onNames(span history.Span, s history.Step[directory]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = append(r.names, history.Event[directory]{Span: span, Step: s})
}

func (r *record) onFile(file fileID, span history.Span, s history.Step[versionID]) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[file] = append(r.files[file], history.Event[versionID]{Span: span, Step: s})
}
