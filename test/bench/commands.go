package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/blockfs/blockfs/internal/bench"
)

// commandsSeries measures what blockfs adds to a filesystem.
func commandsSeries(o options) (series, error) {
	text, err := goSource(int(o.TextSize))
	if err != nil {
		return series{}, err
	}
	words := wordLines(text[:len(text)/4])
	return series{
		name: "commands",
		caption: fmt.Sprintf("%s bytes of Go source at %s; %s bytes of its words into %d partitions; %s starts",
			formatCount(len(text)), compressedLevel, formatCount(len(words)), partitions, formatCount(o.Starts)),
		trials: []trial{compressionTrial(text), shuffleTrial(words), computeTrial(o.Starts)},
	}, nil
}

func goSourceDir() (string, error) {
	root, err := output(os.DevNull, "go", "env", "GOROOT")
	return filepath.Join(strings.TrimSpace(string(root)), "src"), err
}

// goSource concatenates the Go source tree, up to a limit.
func goSource(limit int) ([]byte, error) {
	root, err := goSourceDir()
	if err != nil {
		return nil, err
	}
	var text []byte
	tree := os.DirFS(root)
	err = fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".go" {
			return err
		}
		source, err := fs.ReadFile(tree, path)
		if text = append(text, source...); len(text) >= limit {
			return fs.SkipAll
		}
		return err
	})
	return text[:min(len(text), limit)], err
}

// computeTrial times hits. Their command is false, so that a miss fails.
func computeTrial(starts int) trial {
	return trial{name: "compute", run: func(s site) ([]comparison, error) {
		path, cached := filepath.Join(s.a, "rdd_0_0"), []byte("cached\n")
		if err := bench.WriteFile(path, cached); err != nil {
			return nil, err
		}
		version, err := output(os.DevNull, s.blockfs, "--version")
		if err != nil {
			return nil, err
		}
		bare, err := s.millisecondsToPrint(version, starts, "--version")
		if err != nil {
			return nil, err
		}
		hit, err := s.millisecondsToPrint(cached, starts, "compute", path, "--", "false")
		return []comparison{{"ms", figure{"`compute` hit", hit}, figure{"`blockfs --version`", bare}}}, err
	}}
}

// millisecondsToPrint returns the mean time of a blockfs command.
func (s site) millisecondsToPrint(want []byte, starts int, args ...string) (float64, error) {
	seconds, err := s.seconds(0, func() error {
		for range starts {
			if got, err := output(os.DevNull, s.blockfs, args...); err != nil {
				return err
			} else if !bytes.Equal(got, want) {
				return fmt.Errorf("%s printed %q, want %q", args[0], got, want)
			}
		}
		return nil
	})
	return 1000 * seconds / float64(starts), err
}
