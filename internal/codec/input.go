package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const (
	// maxDepth bounds the nesting of a value.
	maxDepth = 32
	// Once decoded, a value's lists, maps and pointers may take maxGrowth times the size
	// of its encoding, plus freeWeight bytes. A list of small numbers just fits.
	maxGrowth  = 8
	freeWeight = 1 << 20
)

func maxWeight(size int) int { return freeWeight + maxGrowth*size }

var (
	errTooDeep       = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooLarge      = fmt.Errorf("decoded, it would be more than %d times its size", maxGrowth)
	errOverrun       = errors.New("a length runs past its end")
	errWrongType     = errors.New("it does not fit its type")
	errNotStruct     = fmt.Errorf("%w: a struct is not a map of named fields", errWrongType)
	errRepeatedField = errors.New("it has a field twice")
)

// input is some bytes, and a decoder that does not read ahead in them. It checks each
// length before that is used.
type input struct {
	data    []byte
	unread  bytes.Reader
	decoder *msgpack.Decoder
	depth   int // of the lists and maps that have been entered
	weight  int // the bytes allocated for lists, maps and pointers
}

func (in *input) start(data []byte) {
	in.data, in.depth, in.weight = data, 0, 0
	in.unread.Reset(data)
	in.decoder.Reset(&in.unread)
}

func (in *input) offset() int { return len(in.data) - in.unread.Len() }

func (in *input) seek(offset int) {
	_, _ = in.unread.Seek(int64(offset), io.SeekStart) // fails only for a negative offset
}

// peek returns the first byte of the next value.
func (in *input) peek() (byte, error) {
	if in.unread.Len() == 0 {
		return 0, errOverrun
	}
	return in.data[in.offset()], nil
}

func isMap(code byte) bool {
	return msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32
}

func isList(code byte) bool {
	return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
}

// charge comes before an allocation.
func (in *input) charge(size int) error {
	if in.weight += size; in.weight > maxWeight(len(in.data)) {
		return errTooLarge
	}
	return nil
}

// enter reads the length of a list or map, and charges for its items. If it succeeds, leave
// must follow them.
func (in *input) enter(readLength func() (int, error), itemSize int) (int, error) {
	count, err := in.checkCount(readLength())
	if err != nil {
		return 0, err
	} else if in.depth++; in.depth >= maxDepth && count > 0 {
		return 0, errTooDeep
	}
	return count, in.charge(count * itemSize)
}

func (in *input) leave() { in.depth-- }

// checkCount checks a declared count against the bytes left, since each item takes at
// least one.
func (in *input) checkCount(count int, err error) (int, error) {
	if err == nil && (count < 0 || count > in.unread.Len()) {
		return 0, errOverrun
	}
	return count, err
}

// bytes reads a string or bytes, without copying them.
func (in *input) bytes() ([]byte, error) { return in.take(in.decoder.DecodeBytesLen()) }

func (in *input) take(size int, err error) ([]byte, error) {
	if size, err = in.checkCount(size, err); err != nil {
		return nil, err
	}
	start := in.offset()
	in.seek(start + size)
	return in.data[start:][:size], nil
}

// skip passes over a value.
func (in *input) skip() error {
	code, err := in.peek()
	switch {
	case err != nil:
	case isMap(code):
		err = in.skipItems(in.decoder.DecodeMapLen, 2)
	case isList(code):
		err = in.skipItems(in.decoder.DecodeArrayLen, 1)
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		_, err = in.bytes()
	case msgpcode.IsExt(code):
		_, size, failure := in.decoder.DecodeExtHeader()
		_, err = in.take(size, failure)
	default:
		err = in.decoder.Skip()
	}
	return err
}

func (in *input) skipItems(readLength func() (int, error), valuesEach int) error {
	count, err := in.enter(readLength, 0)
	if err != nil {
		return err
	}
	defer in.leave()
	for i := 0; i < count*valuesEach && err == nil; i++ {
		err = in.skip()
	}
	return err
}
