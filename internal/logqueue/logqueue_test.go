package logqueue

import (
	"bufio"
	"io"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLogThatHangsHoldsNobodyUpAndKeepsWhatFits(t *testing.T) {
	out, in := io.Pipe() // each write waits for a reader
	log := slog.New(New(slog.NewTextHandler(in, nil)))
	for range 2 * maxOverdue {
		log.With("node", "a").Warn("late")
	}
	lines := bufio.NewScanner(out)
	for range maxOverdue {
		require.True(t, lines.Scan())
		require.Contains(t, lines.Text(), "msg=late node=a")
	}
	log.Warn("prompt")
	require.True(t, lines.Scan())
	require.Contains(t, lines.Text(), "msg=prompt")
}
