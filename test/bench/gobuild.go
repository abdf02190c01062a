package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// buildSuite runs go build with its cache on the mount: first empty, and then from the other node.
// The packages are tiny and import nothing from outside, or compiling would take all the time.
func buildSuite(packages int) suite {
	build := func(compiled int) func(*turn) (float64, error) {
		return func(t *turn) (float64, error) { return timeBuild(t, packages, compiled) }
	}
	return suite{name: "build", title: fmt.Sprintf("`go build` of %d packages", packages), keep: true, workloads: []workload{
		workload{name: "empty cache", unit: inSeconds, run: build(packages)}.must(0, 0),
		workload{name: "full cache, second node", unit: inSeconds, place: onB, run: build(0)}.must(0, 0),
		{place: onB, run: verifyBuildCache},
	}}
}

func buildCache(t *turn) string { return filepath.Join(t.dir, "cache") }

// timeBuild fails unless the build compiles as many packages as expected.
func timeBuild(t *turn, packages, expected int) (float64, error) {
	module, err := t.input("module", func(dir string) error { return writeModule(dir, packages) })
	if err != nil {
		return 0, err
	}
	// With -v, go names each package that it compiles.
	const script = `GOCACHE=$1 GOFLAGS= GOWORK=off go build -v -buildvcs=false ./... 2>&1`
	seconds, printed, err := t.timeTool(module, "sh", "-c", script, "sh", buildCache(t))
	if compiled := strings.Count(string(printed), "\n"); err == nil && compiled != expected {
		return 0, fmt.Errorf("compiled %d packages, want %d", compiled, expected)
	}
	return seconds, err
}

// writeModule makes packages whose imports form a binary tree.
func writeModule(dir string, packages int) error {
	err := errors.Join(os.Mkdir(dir, 0o755), os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module m\n\ngo 1.26\n"), 0o644))
	for n := 0; n < packages && err == nil; n++ {
		name, source := fmt.Sprint("p", n), "package p0\n\nfunc F() int { return 0 }\n"
		if n > 0 {
			source = fmt.Sprintf("package %s\n\nimport parent \"m/p%d\"\n\nfunc F() int { return parent.F() + %d }\n", name, n/2, n)
		}
		err = errors.Join(os.Mkdir(filepath.Join(dir, name), 0o755), os.WriteFile(filepath.Join(dir, name, "p.go"), []byte(source), 0o644))
	}
	return err
}

// verifyBuildCache checks each output in the cache against its name, which is its SHA-256.
func verifyBuildCache(t *turn) (float64, error) {
	outputs, err := filepath.Glob(filepath.Join(buildCache(t), "??", "*-d"))
	if len(outputs) == 0 {
		return 0, errors.Join(err, errors.New("the cache has no outputs"))
	}
	for _, path := range outputs {
		contents, err := os.ReadFile(path)
		if err != nil {
			return 0, err
		}
		if filepath.Base(path) != fmt.Sprintf("%x-d", sha256.Sum256(contents)) {
			return 0, fmt.Errorf("%s does not have the hash in its name", path)
		}
	}
	return 0, nil
}
