// Package shuffle turns lines into a map output, and the partitions of map
// outputs back into lines. It needs no cluster: it reads and writes streams.
package shuffle

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/zeebo/xxh3"
)

const (
	// maxKey is how much of a key is hashed, so that a line of any length can be
	// placed by its start. Equal keys still go together.
	maxKey      = 4 << 10
	inputBuffer = 1 << 20
)

// Keys says where a line's key ends: at the delimiter or, with none, at the
// first space or tab. A line without one is its own key, less its line ending.
type Keys struct{ Delimiter []byte }

// partitionOf returns the partition of a line, given at least its first 8 KiB.
// It is the XXH3-64 of the key, modulo the number of partitions.
func (k Keys) partitionOf(line []byte, partitions int) int {
	key := line[:min(len(line), 2*maxKey)]
	if body, whole := bytes.CutSuffix(key, []byte("\n")); whole {
		key = body
	}
	key = bytes.TrimSuffix(key, []byte("\r"))
	if len(k.Delimiter) > 0 {
		key, _, _ = bytes.Cut(key, k.Delimiter)
	} else {
		for i, b := range key {
			if b == ' ' || b == '\t' {
				key = key[:i]
				break
			}
		}
	}
	return int(xxh3.Hash(key[:min(len(key), maxKey)]) % uint64(partitions))
}

// AddLines adds each line of a stream to its key's partition. A last line with no
// newline gets one, or it would run into another map's first.
func (w *Writer) AddLines(r io.Reader, keys Keys) error {
	lines := bufio.NewReaderSize(r, inputBuffer)
	partition, midLine := 0, false
	for {
		piece, err := lines.ReadSlice('\n')
		ended := errors.Is(err, io.EOF)
		switch {
		case ended && len(piece) == 0 && !midLine:
			return nil
		case ended:
			piece = append(bytes.Clone(piece), '\n')
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
		if !midLine {
			partition = keys.partitionOf(piece, len(w.buffers))
		}
		midLine = err != nil
		if err := w.add(partition, piece); err != nil || ended {
			return err
		}
	}
}
