//go:build mount

package mounttest

import (
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/assert"
	"golang.org/x/sys/unix"
)

// The specification has two layers, as the contract has: a name leads to a
// file, and a file has a version. A put binds to its file when it opens and
// publishes when it closes, wherever that file has been renamed to meanwhile.
// So a put or a get is one step in each layer, and st_ino joins the two.

const historyNames = 3

type (
	fileID    uint64 // st_ino, or noFile
	versionID uint64 // of a value, or emptyVersion
	directory [historyNames]fileID
)

const (
	noFile       fileID    = 0
	emptyVersion versionID = 0
)

// step is an operation with its result, on a state of type S.
type step[S comparable] interface {
	apply(state S) (next S, possible bool)
}

func specification[S comparable]() porcupine.Model {
	return porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, _ any) (bool, any) {
			next, possible := input.(step[S]).apply(state.(S))
			return possible, next
		},
	}
}

// resolved is an open for reading.
type resolved struct {
	name int
	file fileID
}

func (s resolved) apply(d directory) (directory, bool) { return d, d[s.name] == s.file }

// created is an open with O_CREAT. A new name exists from then on.
type created resolved

func (s created) apply(d directory) (directory, bool) {
	if d[s.name] == noFile {
		d[s.name] = s.file
	}
	return d, d[s.name] == s.file
}

// replaced is a rename from a name that nobody else uses.
type replaced resolved

func (s replaced) apply(d directory) (directory, bool) {
	d[s.name] = s.file
	return d, true
}

type removed struct {
	name  int
	found bool
}

func (s removed) apply(d directory) (directory, bool) {
	found := d[s.name] != noFile
	d[s.name] = noFile
	return d, found == s.found
}

type renamed struct {
	from, to  int
	noReplace bool
	errno     unix.Errno
}

func (s renamed) apply(d directory) (directory, bool) {
	switch s.errno {
	case unix.ENOENT:
		return d, d[s.from] == noFile
	case unix.EEXIST:
		return d, s.noReplace && d[s.to] != noFile
	}
	possible := d[s.from] != noFile && (!s.noReplace || d[s.to] == noFile)
	d[s.to], d[s.from] = d[s.from], noFile
	return d, possible
}

// published is the close of a put.
type published versionID

func (s published) apply(versionID) (versionID, bool) { return versionID(s), true }

// observed is what an open for reading gave.
type observed versionID

func (s observed) apply(v versionID) (versionID, bool) { return v, v == versionID(s) }

func TestSpecificationRejectsStaleVersion(t *testing.T) {
	readFrom := func(call int64) bool {
		return porcupine.CheckOperations(specification[versionID](), []porcupine.Operation{
			{Input: published(1), Call: 0, Return: 10},
			{Input: published(2), Call: 20, Return: 30},
			{Input: observed(1), Call: call, Return: 50},
		})
	}
	assert.True(t, readFrom(25), "a read during a close may give the old version")
	assert.False(t, readFrom(35), "a read after a close may not")
}

func TestSpecificationRejectsStaleName(t *testing.T) {
	openGives := func(file fileID) bool {
		return porcupine.CheckOperations(specification[directory](), []porcupine.Operation{
			{Input: created{0, 7}, Call: 0, Return: 10},
			{Input: replaced{0, 8}, Call: 20, Return: 30},
			{Input: resolved{0, file}, Call: 40, Return: 50},
		})
	}
	assert.True(t, openGives(8))
	assert.False(t, openGives(7), "the file has been replaced")
	assert.False(t, openGives(noFile), "the name was never missing")
}
