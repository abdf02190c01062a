package shuffle

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
)

const outputBuffer = 1 << 20

// Writer gathers one map's partitions in bounded memory, spilling to a temporary
// file. Within a partition it keeps the order of the input.
type Writer struct {
	limit     int
	buffers   [][]byte
	allocated int // the capacity of the buffers

	// Each spill is a run of segments in order of partition: a header, then bytes.
	spillFile *os.File
	spilled   int64
	spills    []spill
}

type segment struct{ Partition, Length uint32 }

const headerSize = 8

// spill is the part of a run that is yet to be merged.
type spill struct {
	next        segment
	offset, end int64 // offset is past next's header
}

// NewWriter returns a writer whose buffers take about memory bytes. Close it after use.
func NewWriter(partitions, memory int) *Writer {
	return &Writer{limit: memory, buffers: make([][]byte, partitions)}
}

// Close frees the spills.
func (w *Writer) Close() error {
	if w.spillFile == nil {
		return nil
	}
	return w.spillFile.Close()
}

func (w *Writer) add(partition int, p []byte) error {
	buffer := w.buffers[partition]
	if len(buffer)+len(p) > cap(buffer) {
		grown := max(2*cap(buffer), len(buffer)+len(p))
		if w.allocated+grown > w.limit && w.allocated > 0 {
			if err := w.spill(); err != nil {
				return err
			}
			return w.add(partition, p)
		}
		w.allocated += grown - cap(buffer)
		buffer = append(make([]byte, 0, grown), buffer...)
	}
	w.buffers[partition] = append(buffer, p...)
	return nil
}

func (w *Writer) spill() (err error) {
	if w.spillFile == nil {
		if w.spillFile, err = os.CreateTemp("", "blockfs-shuffle-"); err != nil {
			return err
		}
		if err := os.Remove(w.spillFile.Name()); err != nil { // so that a kill leaves nothing
			return err
		}
	}
	out := bufio.NewWriterSize(w.spillFile, outputBuffer)
	start := w.spilled
	for partition, buffer := range w.buffers {
		if len(buffer) > 0 {
			// A bufio.Writer keeps its first error for Flush.
			_ = binary.Write(out, binary.BigEndian, segment{uint32(partition), uint32(len(buffer))})
			_, _ = out.Write(buffer)
			w.spilled += headerSize + int64(len(buffer))
		}
	}
	clear(w.buffers)
	w.allocated = 0
	if err := out.Flush(); err != nil {
		return err
	}
	w.spills = append(w.spills, spill{offset: start, end: w.spilled})
	return w.advance(&w.spills[len(w.spills)-1])
}

// advance reads the header at a spill's offset. At its end, next has no length.
func (w *Writer) advance(s *spill) error {
	s.next = (segment{})
	if s.offset == s.end {
		return nil
	}
	s.offset += headerSize
	return binary.Read(io.NewSectionReader(w.spillFile, s.offset-headerSize, headerSize), binary.BigEndian, &s.next)
}

// WriteOutput writes a data file and its index, as Spark does.
func (w *Writer) WriteOutput(data, index io.Writer) error {
	// Hiding ReadFrom keeps the buffer in use, for the many small segments.
	out := bufio.NewWriterSize(struct{ io.Writer }{data}, outputBuffer)
	offsets := make([]int64, 1, len(w.buffers)+1)
	for partition, buffer := range w.buffers {
		size := int64(len(buffer))
		for i := range w.spills {
			s := &w.spills[i]
			if s.next.Length == 0 || int(s.next.Partition) != partition {
				continue
			}
			n, err := io.CopyN(out, io.NewSectionReader(w.spillFile, s.offset, int64(s.next.Length)), int64(s.next.Length))
			size, s.offset = size+n, s.offset+n
			if err := errors.Join(err, w.advance(s)); err != nil {
				return err
			}
		}
		if _, err := out.Write(buffer); err != nil {
			return err
		}
		offsets = append(offsets, offsets[partition]+size)
	}
	return errors.Join(out.Flush(), binary.Write(index, binary.BigEndian, offsets))
}
