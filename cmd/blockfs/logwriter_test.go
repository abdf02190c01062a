package main

import (
	"bufio"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALogThatHangsHoldsNobodyUp(t *testing.T) {
	unread, pipe := io.Pipe()
	log, lines := &timeoutWriter{to: pipe}, bufio.NewScanner(unread)
	next := func() string {
		require.True(t, lines.Scan())
		return lines.Text()
	}
	for _, line := range []string{"first", "dropped", "dropped too"} {
		fmt.Fprintln(log, line)
	}
	require.Equal(t, "first", next())
	<-log.writing
	fmt.Fprintln(log, "last")
	require.Contains(t, next(), "count=2")
	require.Equal(t, "last", next())
}
