package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/internal/history"
)

const (
	chunkSize      = 1 << 20 // the unit of checksums and transfers
	wholeFetchSize = 4 << 20 // larger blocks are fetched on demand
	syncOdds       = 10      // one put in so many is synced
	// Values and lines are multiples of lineSize, so no line crosses a page, and a full disk refuses it whole.
	lineSize   = 16
	tempPrefix = "temp-"
)

// client makes one call at a time through one mount, and records it in the
// name's ledger. Its id is ten times its node's index, plus its own.
type client struct {
	id     int
	node   *node
	dice   *rand.Rand
	writes int
}

// open returns neither a file nor an error for a name that is not there.
func (c *client) open(n *name, flags int) (file *os.File, span history.Span, err error) {
	span, err = history.Timed(c.id, func() (err error) {
		file, err = os.OpenFile(c.node.path(n.path), flags, 0o644)
		return err
	})
	if c.node.saysAbsent(err) && flags&os.O_CREATE == 0 {
		n.record(span, saw{absent}, nil)
		return nil, span, nil
	}
	return file, span, err
}

// get returns a breach for bytes that nobody wrote, and for part of a put.
func (c *client) get(n *name) (contents, error) {
	file, span, err := c.open(n, os.O_RDONLY)
	if file == nil {
		return absent, err
	}
	defer file.Close()
	data, readErr := io.ReadAll(file)
	data, lines := history.Cut(data)
	value, whole, err := history.Identify(data)
	if err != nil {
		return absent, breach{fmt.Errorf("%s: %w", file.Name(), err)}
	} else if readErr != nil {
		return absent, readErr
	}
	found := contents{true, value, !whole, string(lines)}
	if n.blockID && (found.part || found == empty) {
		return absent, breach{fmt.Errorf("%s is a put, but was read as %v", file.Name(), found)}
	}
	n.record(span, saw{found}, nil)
	return found, nil
}

func (c *client) put(n *name) error {
	file, opening, err := c.open(n, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if !n.blockID {
		n.record(opening, created{}, err)
	}
	if err != nil {
		if !n.blockID { // its node may have emptied the file, and died before it could answer
			n.record(opening, wrote{empty}, err)
		}
		return err
	}
	value := c.newValue()
	span, err := c.finish(file, opening, halves(value)...)
	n.record(span, wrote{contents{exists: true, value: value}}, err)
	if errors.Is(err, errRefused) && !n.blockID {
		n.record(span, wrote{contents{exists: true, value: value, part: true}}, err)
		n.record(span, wrote{empty}, err)
	}
	return err
}

func (c *client) appendLine(n *name) error {
	file, opening, err := c.open(n, os.O_WRONLY|os.O_APPEND)
	if file == nil {
		return err
	}
	line := fmt.Sprintf("%0*d\n", lineSize-1, c.newSerial())
	span, err := c.finish(file, opening, []byte(line))
	n.record(span, appended(line), err)
	return err
}

// replace writes a new file, and renames it over the name.
func (c *client) replace(n *name) error {
	value := c.newValue()
	temp := c.node.path(filepath.Join(filepath.Dir(n.path), fmt.Sprint(tempPrefix, uint64(value))))
	file, err := os.Create(temp)
	if err != nil {
		return err
	}
	if err := c.write(file, halves(value)...); err != nil {
		return err
	}
	span, err := history.Timed(c.id, func() error { return unix.Rename(temp, c.node.path(n.path)) })
	n.record(span, wrote{contents{exists: true, value: value}}, err)
	return os.NewSyscallError("rename", err)
}

func (c *client) remove(n *name) error {
	span, err := history.Timed(c.id, func() error { return unix.Unlink(c.node.path(n.path)) })
	if c.node.saysAbsent(err) {
		n.record(span, saw{absent}, nil)
		return nil
	}
	n.record(span, wrote{absent}, err)
	return os.NewSyscallError("unlink", err)
}

func (c *client) newValue() history.Value {
	size := 100 + c.dice.IntN(20_000)
	switch roll := c.dice.IntN(100); {
	case roll < 1:
		size += wholeFetchSize + c.dice.IntN(chunkSize)
	case roll < 5:
		size += chunkSize + c.dice.IntN(chunkSize)
	}
	return history.NewValue(c.newSerial(), size-size%lineSize)
}

func (c *client) newSerial() int {
	c.writes++
	return c.writes*100 + c.id
}

// halves lets half of a value show, if it can.
func halves(value history.Value) [][]byte {
	data := value.Bytes()
	return [][]byte{data[:len(data)/2], data[len(data)/2:]}
}

// finish writes a file, and returns a span from its open: if the file has been
// removed or replaced since, the write counts as having come before that.
func (c *client) finish(file *os.File, opening history.Span, parts ...[]byte) (history.Span, error) {
	span, err := history.Timed(c.id, func() error { return c.write(file, parts...) })
	span.Call = opening.Call
	return span, err
}

var errRefused = errors.New("a write was refused")

// write also closes the file.
func (c *client) write(file *os.File, parts ...[]byte) error {
	for _, part := range parts {
		if _, err := file.Write(part); err != nil {
			return errors.Join(errRefused, err, file.Close())
		}
	}
	var err error
	if c.dice.IntN(syncOdds) == 0 {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
