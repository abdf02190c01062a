package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/blockfs/blockfs/test/history"
)

// recordSize divides a page, so a full disk refuses all of a record or none.
const recordSize = 512

// logFile is a file of records of one size.
type logFile struct {
	path  string // within a mount
	flags int    // of the open, besides those for writing
	isNew bool
	file  *os.File
}

// create makes an empty file. Its first writer opens it with O_TRUNC all the same, since such a
// draft keeps its claim through a checkpoint, as an appender's does not.
func (l *logFile) create(at *node) error {
	l.isNew = true
	if err := os.Remove(at.Path(l.path)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(at.Path(l.path), nil, 0o644)
}

func (l *logFile) open(at *node) (err error) {
	how := os.O_APPEND
	if l.isNew {
		how = os.O_TRUNC
	}
	l.file, err = os.OpenFile(at.Path(l.path), os.O_WRONLY|how|l.flags, 0)
	l.isNew = false
	return err
}

func (l *logFile) write(serial int) error {
	_, err := l.file.Write(history.NewValue(serial, recordSize).Bytes())
	return err
}

func (l *logFile) close() error { return l.file.Close() }

func (l *logFile) read(at *node, _ readMode) (serials []int, _ error) {
	data, err := os.ReadFile(at.Path(l.path))
	if at.saysAbsent(err) {
		return nil, violation{err}
	} else if err != nil {
		return nil, err
	}
	for record := range slices.Chunk(data, recordSize) {
		value, whole, err := history.Identify(record)
		if err != nil || !whole {
			return nil, violation{errors.Join(fmt.Errorf("the %d bytes at %d are not a record", len(record), len(serials)*recordSize), err)}
		}
		serials = append(serials, value.Serial())
	}
	return serials, nil
}
