package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/bench"
	"github.com/blockfs/blockfs/test/harness"
)

const (
	treeName    = "tree"
	treeReaders = 8 // that compare a tree with its source
)

// A tree is a directory of source code, on the backing filesystem or another local one.
type tree struct{ source string }

// treeSuite runs ordinary tools on a copy of a tree. Comparing a copy warms caches,
// so it comes after the last workload that could gain by that.
func treeSuite(source, subtree string) suite {
	tr := tree{source}
	tool := func(name string, p place, run func(*turn) (float64, error)) workload {
		if p == onB {
			name += ", second node"
		}
		return workload{name: name, unit: inSeconds, place: p, run: run}.must(2, betterPeer).also(0, nonMaster)
	}
	readers := func(p place) []workload {
		return []workload{
			tool("`find`", p, tr.inspect(sortedLines, "find", ".")),
			tool("`ls -lR`", p, tr.inspect(listedFiles, "ls", "-lR")),
			tool("`grep -r`", p, tr.inspect(sortedLines, "grep", "-rc", "e", ".")),
			{place: p, run: tr.compare},
		}
	}
	return suite{name: "tree", title: "`" + filepath.Join("go/src", subtree) + "`", once: true, workloads: slices.Concat(
		[]workload{tool("`cp -r`", onA, tr.copy)}, readers(onA), readers(onB),
		[]workload{tool("`rm -r`", onA, removeTree), tool("`tar x`", onA, tr.extract), {run: tr.compare}, tool("`rm -r`", onB, removeTree)},
	)}
}

// timeTool returns a program's time, and what it printed.
func (t *turn) timeTool(dir string, command ...string) (seconds float64, printed []byte, err error) {
	seconds, err = t.seconds(func() error {
		printed, err = outputIn(dir, command...)
		return err
	})
	return seconds, printed, err
}

func outputIn(dir string, command ...string) ([]byte, error) {
	return output(os.DevNull, "env", append([]string{"--chdir", dir}, command...)...)
}

// archive packs the source with tar, which also brings it into the page cache.
func (tr tree) archive(t *turn) (string, error) {
	path := filepath.Join(t.scratch, "tree.tar")
	_, err := outputIn(tr.source, "tar", "cf", path, ".")
	return path, err
}

func (tr tree) copy(t *turn) (float64, error) {
	if _, err := tr.archive(t); err != nil {
		return 0, err
	}
	seconds, _, err := t.timeTool(t.dir, "cp", "-r", tr.source+"/.", treeName)
	return seconds, err
}

func (tr tree) extract(t *turn) (float64, error) {
	archive, err := tr.archive(t)
	root := filepath.Join(t.dir, treeName)
	if err := errors.Join(err, os.Mkdir(root, 0o755)); err != nil {
		return 0, err
	}
	seconds, _, err := t.timeTool(root, "tar", "xf", archive)
	return seconds, err
}

func removeTree(t *turn) (float64, error) {
	seconds, _, err := t.timeTool(t.dir, "rm", "-r", treeName)
	if err != nil {
		return 0, err
	}
	if _, err := os.Lstat(filepath.Join(t.dir, treeName)); !errors.Is(err, fs.ErrNotExist) {
		return 0, errors.New("the tree is still there")
	}
	if t.dir == t.b {
		return seconds, t.awaitWrites(t.b, t.a)
	}
	return seconds, nil
}

// inspect times a command on the copy. The facts that it prints must be those that it prints for the
// source.
func (tr tree) inspect(facts func(printed string) []string, command ...string) func(*turn) (float64, error) {
	return func(t *turn) (float64, error) {
		want, err := outputIn(tr.source, command...)
		if err != nil {
			return 0, err
		}
		seconds, got, err := t.timeTool(filepath.Join(t.dir, treeName), command...)
		if err == nil && !slices.Equal(facts(string(got)), facts(string(want))) {
			return 0, fmt.Errorf("%s does not print what it does for the source", command[0])
		}
		return seconds, err
	}
}

func sortedLines(printed string) []string { return slices.Sorted(strings.Lines(printed)) }

// listedFiles returns the size and name of each regular file in a long listing.
func listedFiles(printed string) []string {
	var files []string
	for line := range strings.Lines(printed) {
		if fields := strings.Fields(line); line[0] == '-' && len(fields) > 8 {
			files = append(files, fields[4]+" "+fields[8])
		}
	}
	return files
}

// compare checks every byte of the copy.
func (tr tree) compare(t *turn) (float64, error) {
	var files []string
	err := fs.WalkDir(os.DirFS(tr.source), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files = append(files, path)
		}
		return err
	})
	return 0, errors.Join(err, harness.InParallel(treeReaders, len(files), func(n int) error {
		want, err := os.ReadFile(filepath.Join(tr.source, files[n]))
		if err != nil {
			return err
		}
		got := make([]byte, len(want))
		if err := bench.ReadFile(filepath.Join(t.dir, treeName, files[n]), got); err != nil {
			return fmt.Errorf("%s: %w", files[n], err)
		}
		return bench.RequireSame(files[n], got, want)
	}))
}
