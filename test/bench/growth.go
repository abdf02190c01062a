package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/bench"
)

const appendedLine = "one more line"

// growthSeries measures what must not slow down as files and directories grow.
func growthSeries(o options) series {
	return series{
		name:    "growth",
		caption: fmt.Sprintf("a huge block has %s bytes; `ls -l` and `rm --rdd` have one round", formatCount(int(o.HugeSize))),
		trials: []trial{
			doublingTrial("appends", o.Appends, appendLines),
			doublingTrial("children on one descriptor", o.Appends, echoFromChildren),
			hugeAppendTrial(int(o.HugeSize)),
			removeTrial(o.RemoveCount),
			listTrial(o.ListCount),
		},
	}
}

// doublingTrial grows one file by some lines, and another by twice as many.
// Linear time shows as a ratio of 2, and quadratic time as 4.
func doublingTrial(name string, count int, grow func(path string, lines int) error) trial {
	return trial{name: name, run: func(env trialEnv) ([]comparison, error) {
		var figures []figure
		for _, lines := range []int{2 * count, count} {
			file := strconv.Itoa(lines) + ".log"
			seconds, err := env.seconds(0, func() error { return grow(filepath.Join(env.a, file), lines) })
			if err != nil {
				return nil, err
			}
			if err := bench.RequireContents(filepath.Join(env.b, file), bytes.Repeat([]byte(appendedLine+"\n"), lines)); err != nil {
				return nil, err
			}
			figures = append(figures, figure{formatCount(lines) + " " + name, seconds})
		}
		return []comparison{{"s", figures[0], figures[1]}}, nil
	}}
}

// appendLines opens, writes and closes for each line.
func appendLines(path string, lines int) error {
	for range lines {
		if err := bench.WriteWith(unix.O_APPEND, bench.CallSize, path, []byte(appendedLine+"\n")); err != nil {
			return err
		}
	}
	return nil
}

// echoFromChildren has a shell redirect a loop that starts a program for each line.
func echoFromChildren(path string, lines int) error {
	const script = `echo=$(type -P echo); for ((i = 0; i < $2; i++)); do "$echo" "$3"; done >"$1"`
	_, err := output(os.DevNull, "bash", "-ec", script, "bash", path, strconv.Itoa(lines), appendedLine)
	return err
}

// hugeAppendTrial appends a line to a block on its holder, and then on the other
// node. An append that copies the block takes about as long as writing it did.
func hugeAppendTrial(size int) trial {
	return trial{name: "append to a huge block", run: func(env trialEnv) ([]comparison, error) {
		want := make([]byte, size, size+mib)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want) // never fails
		written, err := env.seconds(0, func() error { return bench.WriteFile(filepath.Join(env.a, "huge"), want) })
		if err != nil {
			return nil, err
		}
		var comparisons []comparison
		for _, on := range []struct{ node, dir string }{{"its holder", env.a}, {"the other node", env.b}} {
			seconds, err := env.seconds(0, func() error { return appendLines(filepath.Join(on.dir, "huge"), 1) })
			if err != nil {
				return nil, err
			}
			want = append(want, appendedLine+"\n"...)
			comparisons = append(comparisons, comparison{
				"ms", figure{"a line appended to a huge block, on " + on.node, 1000 * seconds}, figure{"writing the block", 1000 * written},
			})
		}
		return comparisons, bench.RequireContents(filepath.Join(env.b, "huge"), want)
	}}
}
