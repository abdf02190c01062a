package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyTheNodesOwnLogIsRotated(t *testing.T) {
	path := filepath.Join(t.TempDir(), logName)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer file.Close()
	log := &rotatingLog{file: file}
	half := func(b byte) []byte { return bytes.Repeat([]byte{b}, maxLogSize/2) }
	write := func(halves string) {
		for _, b := range []byte(halves) {
			_, err := log.Write(half(b))
			require.NoError(t, err)
		}
	}
	requireHolds := func(path string, parts ...[]byte) {
		got, err := os.ReadFile(path)
		require.NoError(t, err)
		require.True(t, bytes.Equal(bytes.Join(parts, nil), got), path)
	}

	write("abc")
	requireHolds(path, half('a'), half('b'), half('c'))
	log.setPath(path)
	write("def")
	requireHolds(path+oldLogSuffix, half('d'), half('e'))
	requireHolds(path, half('f'))
}
