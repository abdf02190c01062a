//go:build mount

package mount

import (
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/hanwen/go-fuse/v2/posixtest"
	"github.com/stretchr/testify/require"
)

// posixExceptions are the cases that cannot pass, and why.
var posixExceptions = map[string]string{
	"FcntlFlockLocksFile": "it wants a process's fcntl lock to conflict with its own, " +
		"which POSIX forbids and no local disk does",
}

func TestPosix(t *testing.T) {
	n := startCluster(t)[1] // not the master, so that every call crosses the network
	for _, name := range slices.Sorted(maps.Keys(posixtest.All)) {
		t.Run(name, func(t *testing.T) {
			if reason, excepted := posixExceptions[name]; excepted {
				t.Skip(reason)
			}
			require.NoError(t, os.Mkdir(n.Path(name), 0o755))
			posixtest.All[name](t, n.Path(name))
		})
	}
}
