package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/history"
)

const (
	chunkSize      = 1 << 20 // the unit of checksums and transfers
	wholeFetchSize = 4 << 20 // larger blocks are fetched on demand
	syncOdds       = 10      // one put in this many is synced
	// The sizes of values and of appended lines are multiples of lineSize. So no line crosses a
	// page, and a full disk refuses all of a line or none.
	lineSize   = 16
	tempPrefix = "temp-"
	// A node with a reservation tells the master of a new file only after the open. Other nodes can
	// miss the file meanwhile only if the node is out of touch, and then its close fails, or takes
	// longer than promptClose.
	promptClose = 100 * time.Millisecond
	// An ordinary file that grows is published half a second after a write, if it is still open.
	slowWrite = 500 * time.Millisecond
)

var (
	errAbsent  = errors.New("the name does not exist")
	errRefused = errors.New("a write was refused")
)

// client makes one call at a time through one mount, and records each in the register of its name.
// Its id is ten times its node's index, plus its number on that node.
type client struct {
	id     int
	node   *node
	rng    *rand.Rand
	writes int
}

// open records that the name is absent, and returns errAbsent, if the cluster says so to an open
// without O_CREAT.
func (c *client) open(n *name, flags int) (file *os.File, span history.Span, err error) {
	span, err = history.Timed(c.id, func() (err error) {
		file, err = os.OpenFile(c.node.Path(n.path), flags, 0o644)
		return err
	})
	if c.node.saysAbsent(err) && flags&os.O_CREATE == 0 {
		n.record(span, saw{absent}, nil)
		return nil, span, errAbsent
	}
	return file, span, err
}

// get reads a name. Bytes that nobody wrote are a violation, and so is part of a put.
func (c *client) get(n *name) (contents, error) {
	file, span, err := c.open(n, os.O_RDONLY)
	if errors.Is(err, errAbsent) {
		return absent, nil
	} else if err != nil {
		return absent, err
	}
	defer file.Close()
	data, readErr := io.ReadAll(file)
	if !n.blockID { // the reader may have followed the file since the open
		span.Return = time.Now()
	}
	data, lines := history.Cut(data)
	value, whole, err := history.Identify(data)
	if err != nil {
		return absent, violation{fmt.Errorf("%s: %w", file.Name(), err)}
	} else if readErr != nil {
		return absent, readErr
	}
	found := contents{true, value, !whole, string(lines)}
	if n.blockID && (found.part || found == empty) {
		return absent, violation{fmt.Errorf("%s is a put, but was read as %v", file.Name(), found)}
	}
	n.record(span, saw{found}, nil)
	return found, nil
}

func (c *client) read(n *name) error {
	_, err := c.get(n)
	return err
}

func (c *client) put(n *name) error { return c.create(n, os.O_TRUNC) }

func (c *client) putNew(n *name) error { return c.create(n, os.O_EXCL) }

func (c *client) create(n *name, flag int) error {
	file, opening, err := c.open(n, os.O_WRONLY|os.O_CREATE|flag)
	if flag == os.O_EXCL && errors.Is(err, unix.EEXIST) {
		n.recordPresence(opening)
		return nil
	} else if err != nil {
		if !n.blockID { // its node may have made or emptied the file, and died before it could answer
			n.record(opening, created{}, err)
			n.record(opening, wrote{empty}, err)
		}
		return err
	}
	value, sync := c.newValue(), c.willSync()
	span, err := c.finish(file, opening, sync, halves(value)...)
	first := func(s step) step { // the step by which the name comes to exist
		if flag == os.O_EXCL && err == nil {
			return exclusive{s}
		}
		return s
	}
	written := wrote{contents{exists: true, value: value}}
	if n.blockID {
		n.record(span, first(written), err)
		return err
	}
	if span.Return.Sub(opening.Return) > promptClose {
		opening.Return = span.Return
	}
	n.record(opening, first(created{}), err)
	n.record(span, written, err)
	// A checkpoint is a change of its own, and another node's may come between it and the close.
	slow := span.Return.Sub(span.Call) >= slowWrite
	if sync || slow {
		n.record(span, written, err)
	}
	if slow || errors.Is(err, errRefused) {
		n.record(span, wrote{contents{exists: true, value: value, part: true}}, err)
	}
	if errors.Is(err, errRefused) {
		n.record(span, wrote{empty}, err)
	}
	return err
}

func (c *client) appendLine(n *name) error {
	file, opening, err := c.open(n, os.O_WRONLY|os.O_APPEND)
	if errors.Is(err, errAbsent) {
		return nil
	} else if err != nil {
		return err
	}
	line := fmt.Sprintf("%0*d\n", lineSize-1, c.newSerial())
	span, err := c.finish(file, opening, c.willSync(), []byte(line))
	n.record(span, appended(line), err)
	return err
}

// replace writes a new file, and renames it over the name.
func (c *client) replace(n *name) error {
	value := c.newValue()
	temp := c.node.Path(filepath.Join(filepath.Dir(n.path), fmt.Sprint(tempPrefix, uint64(value))))
	file, err := os.Create(temp)
	if err != nil {
		return err
	}
	if err := c.write(file, c.willSync(), halves(value)...); err != nil {
		return err
	}
	span, err := history.Timed(c.id, func() error { return unix.Rename(temp, c.node.Path(n.path)) })
	n.record(span, wrote{contents{exists: true, value: value}}, err)
	return os.NewSyscallError("rename", err)
}

func (c *client) remove(n *name) error {
	span, err := history.Timed(c.id, func() error { return unix.Unlink(c.node.Path(n.path)) })
	if c.node.saysAbsent(err) {
		n.record(span, saw{absent}, nil)
		return nil
	}
	n.record(span, wrote{absent}, err)
	return os.NewSyscallError("unlink", err)
}

func (c *client) newValue() history.Value {
	size := 100 + c.rng.IntN(20_000)
	switch roll := c.rng.IntN(100); {
	case roll < 1:
		size += wholeFetchSize + c.rng.IntN(chunkSize)
	case roll < 5:
		size += chunkSize + c.rng.IntN(chunkSize)
	}
	return history.NewValue(c.newSerial(), size-size%lineSize)
}

func (c *client) newSerial() int {
	c.writes++
	return c.writes*100 + c.id
}

// halves splits a value for two writes, so that a reader could see half of it if a put were not
// atomic.
func halves(value history.Value) [][]byte {
	data := value.Bytes()
	return [][]byte{data[:len(data)/2], data[len(data)/2:]}
}

// finish writes and closes a file. The span that it returns starts at the open, because if the file
// has been removed or replaced since then, the write counts as having come before that.
func (c *client) finish(file *os.File, opening history.Span, sync bool, parts ...[]byte) (history.Span, error) {
	span, err := history.Timed(c.id, func() error { return c.write(file, sync, parts...) })
	span.Call = opening.Call
	return span, err
}

func (c *client) willSync() bool { return c.rng.IntN(syncOdds) == 0 }

// write writes some parts, syncs them if it is told to, and closes the file.
func (c *client) write(file *os.File, sync bool, parts ...[]byte) error {
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			return errors.Join(errRefused, err, file.Close())
		}
	}
	var err error
	if sync {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
