package fs

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/fs/closes"
	"github.com/blockfs/blockfs/fs/ioctl"
	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/read"
)

func TestACauseIsRecordedOnlyIfItsErrnoHidesIt(t *testing.T) {
	for _, c := range []struct {
		err      error
		errno    syscall.Errno
		recorded bool
	}{
		{nil, 0, false},
		{errLookAgain, syscall.ESTALE, false},
		{fmt.Errorf("wrapped: %w", block.ErrNotFound), syscall.ENOENT, false},
		{read.ErrEvicted, syscall.ENOENT, false},
		{block.ErrPermission, syscall.EACCES, false},
		{rights.ErrNotOwner, syscall.EPERM, false},
		{block.ErrLocked, syscall.EAGAIN, false},
		{block.ErrInterrupted, syscall.EINTR, false},
		{ioctl.ErrNoCommand, syscall.ENOTTY, false},
		{closes.ErrInvisibleWriter, syscall.EPERM, true},
		{block.ErrNoSpace.Errorf("3 B is free"), syscall.ENOSPC, true},
		{block.ErrUnreachable, syscall.EIO, true},
		{errors.New(strings.Repeat("long ", maxCause)), syscall.EIO, true},
	} {
		counted := false
		r := &reporter{log: slog.New(slog.DiscardHandler), count: func() { counted = true }}
		require.Equal(t, fuse.Status(c.errno), r.status(1000, "open", "f", c.err), c.err)
		failures := r.recent.SeenBy(rights.Caller{UID: 1000})
		require.Equal(t, c.recorded, counted, c.err)
		require.Equal(t, c.recorded, len(failures) == 1, c.err)
		if c.recorded {
			require.Equal(t, block.Clip(c.err.Error(), maxCause), failures[0].Cause)
		}
	}
}
