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

// ledger says what may be found at each name after a power cut.
type ledger map[string]prospect

type prospect struct {
	contents []content
	absent   bool
	lost     bool // listed, but with no good copy
	replicas int  // if not 0, it is synced, and has only one content
}

// content is some bytes, or a part of them that is not too short.
type content struct {
	data  []byte
	least int
	torn  bool // the bytes after the least may be any
}

func exactly(data []byte) content { return content{data: data, least: len(data)} }

func (c content) matches(got []byte) bool {
	if len(got) < c.least || len(got) > len(c.data) {
		return false
	} else if c.torn {
		got = got[:c.least]
	}
	return bytes.HasPrefix(c.data, got)
}

func (l ledger) clone() ledger { return maps.Clone(l) }

// allow notes a change that has begun. Nothing is promised for a name that has
// never been synced, but that its bytes are not wrong.
func (l ledger) allow(name string, contents ...content) {
	p, known := l[name]
	if !known {
		p = prospect{absent: true, lost: true}
		if !isPut(name) {
			p.contents = []content{{}}
		}
	}
	p.contents, p.replicas = slices.Concat(p.contents, contents), 0
	l[name] = p
}

func (l ledger) allowRemoval(name string) {
	p := l[name]
	p.absent, p.replicas = true, 0
	l[name] = p
}

// check reads a name. After a failure of the disk any error will do.
func (p prospect) check(path string, failed *atomic.Bool) error {
	got, err := os.ReadFile(path)
	switch {
	case err == nil && slices.ContainsFunc(p.contents, func(c content) bool { return c.matches(got) }):
		return nil
	case err == nil:
		return fmt.Errorf("%s has %d bytes that it should not have: %.30q", path, len(got), got)
	case errors.Is(err, unix.ENOENT) && p.absent, errors.Is(err, unix.EIO) && p.lost, failed.Load() && !errors.Is(err, unix.ENOENT):
		return nil
	}
	return fmt.Errorf("what was synced is lost: %w", err)
}
