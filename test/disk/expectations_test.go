//go:build mount

package disk

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// expectations say what may be found at each name after a power cut.
type expectations map[string]expectation

// expectation is every outcome that is allowed for one name.
type expectation struct {
	contents []content // the file may have any of these
	absent   bool      // the name may not exist
	lost     bool      // the file may be listed, but have no good copy
	replicas int       // if not 0, the file is synced: it has one content, in this many replicas on disk
}

// content is some bytes, or any prefix of them of at least minSize bytes.
type content struct {
	data    []byte
	minSize int
	torn    bool // the bytes beyond minSize may have any values
}

func exactly(data []byte) content { return content{data: data, minSize: len(data)} }

func (c content) matches(got []byte) bool {
	if len(got) < c.minSize || len(got) > len(c.data) {
		return false
	} else if c.torn {
		got = got[:c.minSize]
	}
	return bytes.HasPrefix(c.data, got)
}

func (es expectations) clone() expectations { return maps.Clone(es) }

// allow records that a change has begun, which may leave any of these contents. A name that has
// never been synced may also be absent or lost, but must not have wrong bytes.
func (es expectations) allow(name string, contents ...content) {
	e, known := es[name]
	if !known {
		e = expectation{absent: true, lost: true}
		if !isPut(name) {
			e.contents = []content{{}}
		}
	}
	e.contents, e.replicas = slices.Concat(e.contents, contents), 0
	es[name] = e
}

func (es expectations) allowRemoval(name string) {
	e := es[name]
	e.absent, e.replicas = true, 0
	es[name] = e
}

// check reads a file, and compares the outcome with the expectation. Once the disk has failed a
// call, any error but ENOENT is allowed.
func (e expectation) check(path string, failed *atomic.Bool) error {
	got, err := os.ReadFile(path)
	switch {
	case err == nil && slices.ContainsFunc(e.contents, func(c content) bool { return c.matches(got) }):
		return nil
	case err == nil:
		return fmt.Errorf("%s has %d bytes that it should not have: %.30q", path, len(got), got)
	case errors.Is(err, unix.ENOENT) && e.absent, errors.Is(err, unix.EIO) && e.lost, failed.Load() && !errors.Is(err, unix.ENOENT):
		return nil
	}
	return fmt.Errorf("what was synced is lost: %w", err)
}
