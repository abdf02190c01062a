package statedir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/blockfs/blockfs/internal/block"
)

// Marker is a small JSON file that says what a directory holds.
type Marker[T any] struct {
	Name   string
	Format int
	Oldest int // if not 0, the first format that has the same value
}

type marked[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

// Read returns the marker's value, and whether the directory has one.
func (m Marker[T]) Read(d *Dir) (value T, found bool, err error) {
	value, format, err := m.read(d)
	return value, format != 0, err
}

// Upgrade gives a marker of an older format the current one.
func (m Marker[T]) Upgrade(d *Dir) error {
	value, format, err := m.read(d)
	if format == 0 || format == m.Format {
		return err
	}
	return m.Write(d, value)
}

// read returns format 0 if there is no marker, or it cannot be read.
func (m Marker[T]) read(d *Dir) (value T, format int, err error) {
	path := filepath.Join(d.Path, m.Name)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return value, 0, nil
	} else if err != nil {
		return value, 0, err
	}
	var file marked[json.RawMessage]
	if err := json.Unmarshal(text, &file); err != nil {
		return value, 0, fmt.Errorf("%s: %w", path, err)
	}
	if file.Format < cmp.Or(m.Oldest, m.Format) || file.Format > m.Format {
		return value, 0, block.ErrRefused.Errorf("%s has format %d, and this blockfs reads format %d", path, file.Format, m.Format)
	}
	var held *T
	if err := json.Unmarshal(file.Value, &held); err != nil {
		return value, 0, fmt.Errorf("%s: %w", path, err)
	} else if held == nil {
		return value, 0, fmt.Errorf("%s has no value", path)
	}
	return *held, file.Format, nil
}

// Write replaces the marker in one durable step.
func (m Marker[T]) Write(d *Dir, value T) error {
	text, err := json.MarshalIndent(marked[T]{m.Format, value}, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(filepath.Join(d.Path, m.Name), append(text, '\n'))
}
