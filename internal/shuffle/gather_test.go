package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errBroken = errors.New("broken")

type countedReader struct {
	io.Reader
	open *atomic.Int32
}

func (r countedReader) Close() error {
	r.open.Add(-1)
	return nil
}

// gather has later maps answer sooner, and checks what is held open.
func gather(t *testing.T, maps int, partition func(m int) (io.Reader, error)) (printed string, err error) {
	synctest.Test(t, func(t *testing.T) {
		var open atomic.Int32
		var out bytes.Buffer
		err = Gather(&out, maps, func(m int) (io.ReadCloser, error) {
			time.Sleep(time.Duration(maps-m) * time.Second)
			r, err := partition(m)
			if err != nil {
				return nil, err
			}
			assert.LessOrEqual(t, int(open.Add(1)), maxFetches)
			return countedReader{r, &open}, nil
		}, func(m int, err error) error { return fmt.Errorf("map %d: %w", m, err) })
		require.Zero(t, open.Load())
		printed = out.String()
	})
	return printed, err
}

func TestGatherKeepsTheOrderOfMaps(t *testing.T) {
	parts := []string{"", strings.Repeat("a", headSize), strings.Repeat("b", headSize+1)}
	for m := range 3 * maxFetches {
		parts = append(parts, fmt.Sprintln(m))
	}
	for _, maps := range []int{0, 1, len(parts)} {
		printed, err := gather(t, maps, func(m int) (io.Reader, error) { return strings.NewReader(parts[m]), nil })
		require.NoError(t, err)
		require.True(t, printed == strings.Join(parts[:maps], ""), "%d maps", maps)
	}
}

func TestGatherStopsAtTheFirstFailure(t *testing.T) {
	failAfter := func(size int) func() (io.Reader, error) {
		return func() (io.Reader, error) {
			return io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(errBroken)), nil
		}
	}
	for name, failing := range map[string]func() (io.Reader, error){
		"to open":        func() (io.Reader, error) { return nil, errBroken },
		"in the head":    failAfter(1),
		"after the head": failAfter(headSize + 1),
	} {
		printed, err := gather(t, 100, func(m int) (io.Reader, error) {
			assert.Less(t, m, 2+maxFetches, "fetching went on")
			if m == 2 || m == 4 {
				return failing()
			}
			return strings.NewReader(fmt.Sprint(m)), nil
		})
		require.EqualError(t, err, "map 2: broken", name)
		require.Equal(t, "01", strings.TrimRight(printed, "\x00"), name)
	}
}
