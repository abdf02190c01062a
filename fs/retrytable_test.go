package fs

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/inodes"
	"github.com/blockfs/blockfs/fs/proc"
)

func TestARetryIsOneThreadsAndExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table, here, there := newRetryTable(), inodes.Dentry{DirID: 1}, inodes.Dentry{DirID: 2}
		require.Equal(t, errLookAgain, table.expect(retryKeyOf(100, here), retry{createMode: 1}))
		require.Nil(t, table.take(retryKeyOf(101, here)))
		_, ok := table.noteLookup(retryKeyOf(100, there))
		require.True(t, ok, "the name may be reached through another inode of its directory")
		require.Equal(t, &retry{createMode: 1, lookedUp: true}, table.take(retryKeyOf(100, here)))
		require.Nil(t, table.take(retryKeyOf(100, here)))

		time.Sleep(retryLifetime / 2)
		_ = table.expect(retryKeyOf(100, here), retry{})
		_ = table.expect(retryKeyOf(proc.Unknown, here), retry{})
		require.Nil(t, table.take(retryKeyOf(proc.Unknown, there)))
		time.Sleep(retryLifetime - time.Millisecond)
		require.NotNil(t, table.take(retryKeyOf(100, here)), "the first retry's timer must not end the second")
		time.Sleep(2 * time.Millisecond)
		require.Nil(t, table.take(retryKeyOf(proc.Unknown, here)))
	})
}
