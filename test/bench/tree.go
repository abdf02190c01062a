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

const treeName = "tree"

// A tree is a directory of source code, on the backing filesystem or another local one.
type tree struct {
	source string
	title  string
}

// tool makes a workload that times a program.
func tool(name string, p place, run func(*turn) (float64, error)) workload {
	if p == onB {
		name += ", second node"
	}
	return workload{name: name, unit: inSeconds, place: p, run: run}
}

// copySuite runs ordinary tools on a copy of the tree. Comparing a copy warms caches,
// so it comes after the last workload that could gain by that.
func (tr tree) copySuite() suite {
	readers := func(p place) []workload {
		return []workload{
			tool("`find`", p, tr.inspect(sortedLines, "find", ".")).must(2.5, 4),
			tool("`ls -lR`", p, tr.inspect(listedFiles, "ls", "-lR")).must(0, 0),
			tool("`grep -r`", p, tr.inspect(sortedLines, "grep", "-rc", "e", ".")).must(2.5, 4),
			{place: p, run: tr.compare},
		}
	}
	return suite{name: "tree", title: tr.title, workloads: slices.Concat(
		[]workload{tool("`cp -r`", onA, tr.copy).must(2, 2)}, readers(onA), readers(onB),
		[]workload{tool("`rm -r`", onA, removeTree).must(1.3, 0.9)},
	)}
}

func (tr tree) tarSuite() suite {
	return suite{name: "tar", title: tr.title, workloads: []workload{
		tool("`tar x`", onA, tr.extract).must(2, 2),
		{run: tr.compare},
		tool("`rm -r`", onB, removeTree).must(1.3, 0.9),
	}}
}

func (tr tree) gitSuite() suite {
	return suite{name: "git", title: tr.title, keep: true, workloads: []workload{
		tool("`git clone`", onA, tr.clone).must(2, 2),
		{run: tr.compare},
	}}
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

// clone uses a URL, so that git receives a pack as it would from a server.
func (tr tree) clone(t *turn) (float64, error) {
	repository, err := t.input("tree.git", tr.commit)
	if err != nil {
		return 0, err
	}
	seconds, _, err := t.timeTool(t.dir, "git", "clone", "--quiet", "file://"+repository, treeName)
	return seconds, err
}

// commit makes a packed repository whose one commit is the tree.
func (tr tree) commit(repository string) error {
	const script = `git init --quiet --bare --initial-branch main "$1"
		export GIT_DIR="$1" GIT_WORK_TREE=.
		git add --force .
		git -c user.name=bench -c user.email=bench@example.com commit --quiet --message tree
		git repack -adq`
	_, err := outputIn(tr.source, "sh", "-ec", script, "sh", repository)
	return err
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
	return 0, errors.Join(err, harness.InParallel(verifiers, len(files), func(n int) error {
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
