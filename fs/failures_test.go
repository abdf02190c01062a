package fs

import (
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/control"
)

func TestFailuresArePrivateBoundedAndRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f failureLog
		quiet, noisy := uint32(os.Geteuid()+1), uint32(os.Geteuid()+2)
		for n := range 2 * maxFailures {
			f.add(control.Failure{UID: quiet, Name: "same"})
			f.add(control.Failure{UID: noisy, Name: fmt.Sprint(n)})
		}
		require.Equal(t, []control.Failure{{UID: quiet, Name: "same", Count: 2 * maxFailures, Time: time.Now()}}, f.SeenBy(rights.Caller{UID: quiet}))
		require.Len(t, f.SeenBy(rights.Caller{UID: noisy}), maxFailuresPerUser)
		require.Equal(t, fmt.Sprint(2*maxFailures-maxFailuresPerUser), f.SeenBy(rights.Caller{UID: noisy})[0].Name)
		require.Len(t, f.SeenBy(rights.Caller{UID: 0}), maxFailuresPerUser+1)

		for n := range uint32(maxFailures) {
			f.add(control.Failure{UID: noisy + n})
		}
		require.Len(t, f.SeenBy(rights.Caller{UID: 0}), maxFailures)
		time.Sleep(failureLifetime + time.Second)
		require.Empty(t, f.SeenBy(rights.Caller{UID: 0}))
	})
}
