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

// commandsSeries measures the features that an ordinary filesystem does not have.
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

// computeTrial times blockfs compute on a block that exists. The command is false, so that running
// it fails the trial.
func computeTrial(starts int) trial {
	return trial{name: "compute", run: func(env trialEnv) ([]comparison, error) {
		path, cached := filepath.Join(env.a, "rdd_0_0"), []byte("cached\n")
		if err := bench.WriteFile(path, cached); err != nil {
			return nil, err
		}
		version, err := output(os.DevNull, env.blockfs, "--version")
		if err != nil {
			return nil, err
		}
		bare, err := env.millisecondsToPrint(version, starts, "--version")
		if err != nil {
			return nil, err
		}
		hit, err := env.millisecondsToPrint(cached, starts, "compute", path, "--", "false")
		return []comparison{{"ms", figure{"`compute` hit", hit}, figure{"`blockfs --version`", bare}}}, err
	}}
}

// millisecondsToPrint returns the mean time of a blockfs command.
func (env trialEnv) millisecondsToPrint(want []byte, starts int, args ...string) (float64, error) {
	seconds, err := env.seconds(0, func() error {
		for range starts {
			if got, err := output(os.DevNull, env.blockfs, args...); err != nil {
				return err
			} else if !bytes.Equal(got, want) {
				return fmt.Errorf("%s printed %q, want %q", args[0], got, want)
			}
		}
		return nil
	})
	return 1000 * seconds / float64(starts), err
}
