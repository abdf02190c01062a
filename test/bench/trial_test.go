package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSeriesReportsMediansAndCleansUp(t *testing.T) {
	values := []float64{3000, 1000, 2000, 0.12345}
	next := func(trialEnv) ([]comparison, error) {
		value := values[0]
		values = values[1:]
		return []comparison{{"s", figure{"ours", value}, figure{"theirs", 0.5}}}, nil
	}
	env := trialEnv{a: t.TempDir(), backing: t.TempDir()}
	table, err := series{"suite", "sizes", []trial{{run: next}, {run: next, once: true}}}.run(env, 3, io.Discard)
	require.NoError(t, err)
	require.Equal(t, `Rounds: 3; suite: sizes.

| Median | Unit | blockfs | Yardstick | Its figure | Ratio |
|---|---|--:|---|--:|--:|
| ours | s | 2,000 | theirs | 0.5 | 4000.00× |
| ours | s | 0.123 | theirs | 0.5 | 0.25× |
`, table)
	require.NoError(t, requireEmpty(env.a))
	require.NoError(t, requireEmpty(env.backing))
}

func TestWrongPartitionsAreNoticed(t *testing.T) {
	verify := func(first, second string) error {
		prefix := filepath.Join(t.TempDir(), "part-")
		require.NoError(t, os.WriteFile(prefix+"0", []byte(first), 0o600))
		require.NoError(t, os.WriteFile(prefix+"1", []byte(second), 0o600))
		return verifyPartitions(prefix, []byte("a\nb\na\n"))
	}
	require.NoError(t, verify("a\na\n", "b\n"))
	require.Error(t, verify("a\nb\n", "a\n"), "a key is split")
	require.Error(t, verify("a\na\n", ""), "a line is lost")
	require.Error(t, verify("a\na\nb\n", "b\n"), "a line is repeated")
}
