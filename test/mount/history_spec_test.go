//go:build mount

package mount

import (
	"cmp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/history"
)

// The specification has two layers, as docs/semantics.md has: a name leads to a file, and a file has
// a version. A put is bound to its file at the open, and publishes at the close, wherever that file
// has been renamed to meanwhile. So a put or a get is one step in each layer, and st_ino joins the
// two.

const historyNames = 3

type (
	fileID    uint64          // st_ino, or noFile
	versionID = history.Value // or emptyVersion
	directory [historyNames]fileID
)

const (
	noFile       fileID    = 0
	emptyVersion versionID = 0
)

// resolved is an open for reading.
type resolved struct {
	name int
	file fileID
}

func (s resolved) Apply(d directory) (directory, bool) { return d, d[s.name] == s.file }

// created is an open with O_CREAT. A new name exists from then on.
type created resolved

func (s created) Apply(d directory) (directory, bool) {
	if d[s.name] == noFile {
		d[s.name] = s.file
	}
	return d, d[s.name] == s.file
}

// replaced is a rename from a name that nobody else uses.
type replaced resolved

func (s replaced) Apply(d directory) (directory, bool) {
	d[s.name] = s.file
	return d, true
}

type removed struct {
	name  int
	found bool
}

func (s removed) Apply(d directory) (directory, bool) {
	found := d[s.name] != noFile
	d[s.name] = noFile
	return d, found == s.found
}

type renamed struct {
	from, to  int
	noReplace bool
	errno     unix.Errno
}

func (s renamed) Apply(d directory) (directory, bool) {
	switch s.errno {
	case unix.ENOENT:
		return d, d[s.from] == noFile
	case unix.EEXIST:
		return d, s.noReplace && d[s.to] != noFile
	}
	possible := d[s.from] != noFile && (!s.noReplace || d[s.to] == noFile)
	if d[s.to] != d[s.from] {
		d[s.to], d[s.from] = d[s.from], noFile
	}
	return d, possible
}

// linked is a link to the file that a name led to. As on a local disk that name is resolved first,
// and the link may fail if the file has lost it since.
type linked struct {
	from  resolved
	to    int
	errno unix.Errno
}

func (s linked) Apply(d directory) (directory, bool) {
	switch s.errno {
	case unix.ENOENT:
		return d, d[s.from.name] != s.from.file
	case unix.EEXIST:
		return d, d[s.to] != noFile
	}
	possible := d.links(s.from.file) > 0 && d[s.to] == noFile
	d[s.to] = s.from.file
	return d, possible
}

// counted is the link count in an fstat.
type counted struct {
	file  fileID
	links int
}

func (s counted) Apply(d directory) (directory, bool) { return d, d.links(s.file) == s.links }

func (d directory) links(file fileID) (count int) {
	for _, found := range d {
		if found == file {
			count++
		}
	}
	return count
}

// published is the close of a put.
type published versionID

func (s published) Apply(versionID) (versionID, bool) { return versionID(s), true }

// grew is the last write of a put. If that is to an ordinary file with no bytes yet, other nodes can
// see it before the close. If they do not, it comes just before the close, where it changes nothing.
type grew versionID

func (s grew) Apply(v versionID) (versionID, bool) { return cmp.Or(v, versionID(s)), true }

// observed is what an open for reading gave.
type observed versionID

func (s observed) Apply(v versionID) (versionID, bool) { return v, v == versionID(s) }

func between(call, end int64) history.Span {
	return history.Span{Call: time.Unix(call, 0), Return: time.Unix(end, 0)}
}

func TestSpecificationRejectsStaleVersion(t *testing.T) {
	readFrom := func(call int64) error {
		return history.Check(emptyVersion, []history.Event[versionID]{
			{Span: between(0, 10), Step: published(1)},
			{Span: between(20, 30), Step: published(2)},
			{Span: between(call, 50), Step: observed(1)},
		})
	}
	assert.NoError(t, readFrom(25), "a read during a close may give the old version")
	assert.Error(t, readFrom(35), "a read after a close may not")
}

func TestSpecificationRejectsStaleName(t *testing.T) {
	openGives := func(file fileID) error {
		return history.Check(directory{}, []history.Event[directory]{
			{Span: between(0, 10), Step: created{0, 7}},
			{Span: between(20, 30), Step: replaced{0, 8}},
			{Span: between(40, 50), Step: resolved{0, file}},
		})
	}
	assert.NoError(t, openGives(8))
	assert.Error(t, openGives(7), "the file has been replaced")
	assert.Error(t, openGives(noFile), "the name was never missing")
}
