package main

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/blockfs/blockfs/internal/bench"
)

const partitions = 16

//go:embed partition.awk
var partitioner string

// wordLines is the map side of a word count: "WORD\t1" for each word of a text.
func wordLines(text []byte) []byte {
	var lines []byte
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool { return !unicode.IsLetter(r) }) {
		lines = append(append(lines, word...), "\t1\n"...)
	}
	return lines
}

// fastestAwk prefers mawk, which is faster than the others at this.
func fastestAwk() string {
	if _, err := exec.LookPath("mawk"); err == nil {
		return "mawk"
	}
	return "awk"
}

// shuffleTrial partitions a file of lines with blockfs and with awk.
func shuffleTrial(lines []byte) trial {
	return trial{name: "shuffle", run: func(env trialEnv) ([]comparison, error) {
		input, awkPrefix := filepath.Join(env.backing, "input"), filepath.Join(env.backing, "part-")
		if err := bench.WriteFile(input, lines); err != nil {
			return nil, err
		}
		filter := func(program string, args ...string) func() error {
			return func() error {
				_, err := output(input, program, args...)
				return err
			}
		}
		count, awk := strconv.Itoa(partitions), fastestAwk()
		speeds, err := env.speeds(len(lines),
			filter(env.blockfs, "shuffle", "write", env.a, "--shuffle", "0", "--map", "0", "--partitions", count),
			filter(awk, "-v", "prefix="+awkPrefix, "-v", "partitions="+count, partitioner),
		)
		if err != nil {
			return nil, err
		}
		return []comparison{{"MiB/s", figure{"`shuffle write`", speeds[0]}, figure{awk + ", to the backing filesystem", speeds[1]}}},
			errors.Join(verifyPartitions(filepath.Join(env.a, "shuffle_0_0_"), lines), verifyPartitions(awkPrefix, lines))
	}}
}

// verifyPartitions checks that they hold just the input, with equal lines together.
func verifyPartitions(prefix string, input []byte) error {
	left := countLines(input)
	for p := range partitions {
		path := prefix + strconv.Itoa(p)
		partition, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // awk makes no empty ones
			return err
		}
		for line, count := range countLines(partition) {
			if count != left[line] {
				return fmt.Errorf("%s has %q %d times, want %d", path, line, count, left[line])
			}
			delete(left, line)
		}
	}
	if len(left) > 0 {
		return fmt.Errorf("%s* lack %d distinct lines", prefix, len(left))
	}
	return nil
}

func countLines(text []byte) map[string]int {
	counts := map[string]int{}
	for line := range strings.Lines(string(text)) {
		counts[line]++
	}
	return counts
}
