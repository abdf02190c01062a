package read

import (
	"cmp"
	"context"
	"io"

	"github.com/klauspost/compress/s2"

	"github.com/blockfs/blockfs/internal/block"
)

// FrameSize is the most plain bytes in one frame of a compressed version, which is an S2
// stream with an index. It is a stored format.
const FrameSize = 256 << 10

// decoder reads a compressed version at any offset, for one caller at a time.
type decoder struct {
	input      decoderInput
	storedSize int64

	frames   *s2.ReadSeeker // nil before the first read, and after a failure
	position int64          // of frames, in the plain bytes
}

func newDecoder(stored byteReader, storedSize int64) *decoder {
	return &decoder{input: decoderInput{stored: stored}, storedSize: storedSize}
}

// decoderInput is the io.ReaderAt that S2 reads. It carries the context of the read that
// is being served, and keeps the last error, whose kind S2 would lose.
type decoderInput struct {
	stored byteReader
	ctx    context.Context
	err    error
}

func (in *decoderInput) ReadAt(p []byte, offset int64) (int, error) {
	if in.err = in.stored.readAt(in.ctx, p, offset); in.err != nil {
		return 0, in.err
	}
	return len(p), nil
}

func (d *decoder) readAt(ctx context.Context, p []byte, offset int64) error {
	d.input.ctx = ctx
	if err := d.decode(p, offset); err != nil {
		d.frames = nil // an S2 reader that has failed keeps failing
		return cmp.Or(d.input.err, block.ErrIO.Errorf("decompress %d bytes at offset %d: %v", len(p), offset, err))
	}
	d.position = offset + int64(len(p))
	return nil
}

func (d *decoder) decode(p []byte, offset int64) (err error) {
	if d.frames == nil {
		// The stored bytes have been checked, so their CRCs need not be.
		stream := s2.NewReader(io.NewSectionReader(&d.input, 0, d.storedSize), s2.ReaderMaxBlockSize(FrameSize), s2.ReaderIgnoreCRC())
		if d.frames, err = stream.ReadSeeker(true, nil); err != nil {
			return err
		}
		d.position = 0
	}
	if offset != d.position {
		if _, err := d.frames.Seek(offset, io.SeekStart); err != nil {
			return err
		}
	}
	_, err = io.ReadFull(d.frames, p)
	return err
}
