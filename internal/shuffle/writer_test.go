package shuffle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.checks", "40"), flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// model partitions a whole input at once.
func model(input, delimiter string, count int) []string {
	partitions := make([]string, count)
	for line := range strings.Lines(input) {
		line = strings.TrimSuffix(line, "\n")
		key := strings.TrimSuffix(line, "\r")
		if delimiter == "" {
			key, _, _ = strings.Cut(strings.ReplaceAll(key, "\t", " "), " ")
		} else {
			key, _, _ = strings.Cut(key, delimiter)
		}
		partitions[xxh3.HashString(key[:min(len(key), maxKey)])%uint64(count)] += line + "\n"
	}
	return partitions
}

// partitionsOf writes an output, and cuts its data as its index says.
func partitionsOf(t require.TestingT, w *Writer) (partitions []string) {
	var data, index bytes.Buffer
	require.NoError(t, w.WriteOutput(&data, &index))
	require.Zero(t, binary.BigEndian.Uint64(index.Next(8)))
	for start := 0; index.Len() > 0; {
		end := int(binary.BigEndian.Uint64(index.Next(8)))
		partitions, start = append(partitions, string(data.Next(end-start))), end
	}
	require.Zero(t, data.Len())
	return partitions
}

func TestRandomLinesMatchAModel(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"\n", "a", "b", "\r\n", " ", "\t", "\n", "::", ":", "\r", "\xff", "\x00", strings.Repeat("k", maxKey-1)})
	rapid.Check(t, func(t *rapid.T) {
		input := strings.Join(rapid.SliceOfN(pieces, rapid.IntRange(0, 80).Draw(t, "least"), 100).Draw(t, "input"), "")
		delimiter := rapid.SampledFrom([]string{"", "::", "\t"}).Draw(t, "delimiter")
		count, memory := rapid.IntRange(1, 20).Draw(t, "partitions"), rapid.IntRange(1, 4*maxKey).Draw(t, "memory")
		w := NewWriter(count, memory)
		defer w.Close()
		require.NoError(t, w.AddLines(iotest.HalfReader(strings.NewReader(input)), Keys{[]byte(delimiter)}))
		require.Equal(t, model(input, delimiter, count), partitionsOf(t, w))
	})
}

func TestLinesLongerThanEveryBufferPassThrough(t *testing.T) {
	spills := t.TempDir()
	t.Setenv("TMPDIR", spills)
	for _, length := range []int{inputBuffer - 1, inputBuffer, 2*inputBuffer + 1} {
		long := "key " + strings.Repeat("x", length-len("key "))
		input := "key 1\n" + long + "\nother\n" + long
		w := NewWriter(7, 100)
		require.NoError(t, w.AddLines(strings.NewReader(input), Keys{}))
		require.LessOrEqual(t, w.allocated, inputBuffer+1)
		require.True(t, slices.Equal(model(input, "", 7), partitionsOf(t, w)), "lines of %d bytes", length)

		names, err := os.ReadDir(spills)
		require.NoError(t, err)
		require.Empty(t, names, "a kill would leave these")
		require.NoError(t, w.Close())
	}
}

func TestFailureToReadOrSpillIsReported(t *testing.T) {
	broken := io.MultiReader(strings.NewReader("half a li"), iotest.ErrReader(errBroken))
	require.ErrorIs(t, NewWriter(2, 100).AddLines(broken, Keys{}), errBroken)

	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	require.ErrorIs(t, NewWriter(2, 1).AddLines(strings.NewReader("a\nb\n"), Keys{}), os.ErrNotExist)
}
