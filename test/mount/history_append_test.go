//go:build mount

package mount

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/history"
)

const appendsPerClient = 6

// The state of a log is how many records it has. The finished file gives each record's place.
type (
	appendedAt  int // a write, and the fsync after it
	readRecords int // an open and a read
)

func (s appendedAt) Apply(records int) (int, bool)  { return records + 1, records == int(s) }
func (s readRecords) Apply(records int) (int, bool) { return records, records == int(s) }

// logClient appends to a log or reads it, and remembers what it has done.
type logClient struct {
	id      int
	path    string
	appends map[history.Value]history.Span
	reads   map[history.Span][]history.Value
}

// TestSyncedAppendsAreLinearizable has all nodes but one keep a log open, and that one read it.
// The others' readers would share a draft, and so see records that are not synced yet.
func TestSyncedAppendsAreLinearizable(t *testing.T) {
	for _, level := range []string{"MEMORY_AND_DISK", "DISK_ONLY_2"} {
		t.Run(level, func(t *testing.T) {
			c := startCluster(t)
			require.NoError(t, unix.Setxattr(c[0].Mount, levelAttr, []byte(level), 0))
			require.NoError(t, os.WriteFile(c[0].Path("log"), nil, 0o644))
			clients := make([]logClient, clientsPerNode*len(c))
			var writing atomic.Int64
			writing.Store(int64(clientsPerNode * (len(c) - 1)))
			require.NoError(t, c.together(clientsPerNode, func(n *cluster.Node, worker int) error {
				clients[worker] = logClient{id: worker, path: n.Path("log")}
				if n == c[0] {
					return clients[worker].readWhile(func() bool { return writing.Load() > 0 })
				}
				defer writing.Add(-1)
				return clients[worker].appendAll()
			}))

			final, err := readLog(c[0].Path("log"))
			require.NoError(t, err)
			require.Len(t, final, appendsPerClient*clientsPerNode*(len(c)-1))
			var events []history.Event[int]
			for _, client := range clients {
				for value, span := range client.appends {
					events = append(events, history.Event[int]{Span: span, Step: appendedAt(slices.Index(final, value))})
				}
				for span, found := range client.reads {
					require.True(t, slices.Equal(final[:len(found)], found), "a read gave %v, and the log ends up as %v", found, final)
					events = append(events, history.Event[int]{Span: span, Step: readRecords(len(found))})
				}
			}
			require.NoError(t, history.Check(0, events))
		})
	}
}

func (c *logClient) appendAll() error {
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	c.appends = map[history.Value]history.Span{}
	for n := 0; n < appendsPerClient && err == nil; n++ {
		value := history.NewValue(n*100+c.id, n*1500)
		c.appends[value], err = history.Timed(c.id, func() error {
			_, err := file.Write(value.Bytes())
			return errors.Join(err, file.Sync())
		})
	}
	return errors.Join(err, file.Close())
}

func (c *logClient) readWhile(goOn func() bool) error {
	c.reads = map[history.Span][]history.Value{}
	for goOn() {
		var found []history.Value
		span, err := history.Timed(c.id, func() (err error) {
			found, err = readLog(c.path)
			return err
		})
		if err != nil {
			return err
		}
		c.reads[span] = found
	}
	return nil
}

func readLog(path string) (values []history.Value, _ error) {
	data, err := os.ReadFile(path)
	for len(data) > 0 && err == nil {
		var record []byte
		record, data = history.Cut(data)
		value, whole, err := history.Identify(record)
		if err != nil || !whole || value == 0 {
			return nil, errors.Join(fmt.Errorf("record %d of the log is torn", len(values)), err)
		}
		values = append(values, value)
	}
	return values, err
}
