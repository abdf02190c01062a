package codec

import (
	"errors"
	"fmt"
	"io"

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

var (
	errTooDeep   = fmt.Errorf("it is nested more than %d deep", maxDepth)
	errTooLarge  = fmt.Errorf("decoded, it would be more than %d times its size", maxGrowth)
	errOverrun   = errors.New("a length runs past its end")
	errWrongType = errors.New("it does not fit its type")
)

// validate returns the length of the first value in data, if that is safe to decode.
// Left to itself, the library would allocate whatever a length declares, make a
// whole struct from a one-byte nil, and recurse until the stack overflows.
func (in *input) validate(data []byte, as *shape) (size int, err error) {
	in.start(data)
	weight, err := in.walk(as, maxDepth)
	size = in.offset()
	if err == nil && weight > freeWeight+maxGrowth*size {
		err = errTooLarge
	}
	return size, err
}

func (in *input) offset() int { return len(in.data) - in.unread.Len() }

// walk passes over a value, and returns its weight: the bytes that decoding would
// allocate for its lists, maps and pointers.
func (in *input) walk(as *shape, depth int) (weight int, err error) {
	if depth == 0 {
		return 0, errTooDeep
	}
	code, err := in.decoder.PeekCode()
	if err != nil {
		return 0, errOverrun
	}
	switch {
	case code == msgpcode.Nil:
		return 0, in.decoder.Skip()
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		weight, err = in.walkMap(as, depth-1)
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		weight, err = in.walkList(as, depth-1)
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		_, err = in.take(in.decoder.DecodeBytesLen())
	case msgpcode.IsExt(code) && as.key != nil:
		err = errWrongType // the library would read the map from inside it, unchecked
	case msgpcode.IsExt(code):
		_, size, failure := in.decoder.DecodeExtHeader()
		_, err = in.take(size, failure)
	default:
		err = in.decoder.Skip()
	}
	return weight + as.pointee, err
}

func (in *input) walkList(as *shape, depth int) (int, error) {
	if as.fields != nil {
		return 0, errWrongType // the library would fill the struct by position
	}
	items, err := in.checkCount(in.decoder.DecodeArrayLen())
	weight := items * as.itemSize
	for i := 0; i < items && err == nil; i++ {
		var more int
		more, err = in.walk(as.item, depth)
		weight += more
	}
	return weight, err
}

func (in *input) walkMap(as *shape, depth int) (int, error) {
	items, err := in.checkCount(in.decoder.DecodeMapLen())
	weight := items * as.itemSize
	for i := 0; i < items && err == nil; i++ {
		var ofKey, ofValue int
		value := as.item
		if as.fields != nil {
			value, err = in.field(as)
		} else {
			ofKey, err = in.walk(as.keys(), depth)
		}
		if err == nil {
			ofValue, err = in.walk(value, depth)
		}
		weight += ofKey + ofValue
	}
	return weight, err
}

// field reads the name of a struct's field.
func (in *input) field(of *shape) (*shape, error) {
	name, err := in.take(in.decoder.DecodeBytesLen())
	if field, known := of.fields[string(name)]; known {
		return field, err
	}
	return flat, err
}

// checkCount checks a declared count against the bytes left, since each item takes at
// least one.
func (in *input) checkCount(count int, err error) (int, error) {
	if err == nil && (count < 0 || count > in.unread.Len()) {
		return 0, errOverrun
	}
	return count, err
}

func (in *input) take(size int, err error) ([]byte, error) {
	if size, err = in.checkCount(size, err); err != nil {
		return nil, err
	}
	taken := in.data[in.offset():][:size]
	_, err = in.unread.Seek(int64(size), io.SeekCurrent)
	return taken, err
}
