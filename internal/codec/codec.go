// Package codec is msgpack for bytes that may be damaged: messages, commands
// and the stored catalog. Decoding never panics, and takes memory in proportion
// to its input.
//
// The msgpack library reads and writes each number, string and length. This package walks
// the structs, lists and maps around them. Left to itself, the library would allocate
// whatever a length declares, make a whole struct from a one-byte nil, and recurse until
// the stack overflows. The bytes are the same as the library's, and so are the tags that a
// field may have: a name, "-" and omitempty.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// Strict marks a struct that cannot be used with a field left out. Decoding fails at an
// unknown field in it, at any depth, unless that is optional. Other structs skip them all.
type Strict interface{ RefuseUnknownFields() }

// optionalPrefix starts the name of a field that an earlier build may ignore even in a
// Strict struct, as in `msgpack:"?Hint,omitempty"`.
const optionalPrefix = "?"

// maxFieldName bounds the name of a field in a Strict struct, known or not.
const maxFieldName = 64

var errLeftOver = errors.New("bytes follow its end")

// Encode appends a value. It writes structs as maps, so that fields can be added.
func Encode[T any](to *bytes.Buffer, value *T) error {
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(to)
	encoder.UseCompactInts(true)
	return shapeOf(reflect.TypeFor[*T]()).encode(encoder, reflect.ValueOf(value))
}

// Marshal returns the encoding of a value.
func Marshal[T any](value T) ([]byte, error) {
	var data bytes.Buffer
	err := Encode(&data, &value)
	return data.Bytes(), err
}

// Unmarshal decodes the one value in data. The result shares no memory with it.
func Unmarshal[T any](data []byte) (T, error) {
	value, rest, err := Next[T](data)
	if len(rest) > 0 {
		var none T
		return none, malformed(errLeftOver)
	}
	return value, err
}

// Next decodes the first of several values, and returns the bytes after it.
func Next[T any](data []byte) (value T, rest []byte, err error) {
	size, err := decodeFirst(data, reflect.ValueOf(&value).Elem())
	if err != nil {
		var none T
		return none, nil, malformed(err)
	}
	return value, data[size:], nil
}

var inputs = sync.Pool{New: func() any { return &input{decoder: msgpack.NewDecoder(nil)} }}

// decodeFirst recovers from the library's panics, such as the one on a nil where a time belongs.
func decodeFirst(data []byte, to reflect.Value) (size int, err error) {
	in := inputs.Get().(*input)
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("%w: %v", errWrongType, panicked)
		}
		in.start(nil)
		inputs.Put(in)
	}()
	in.start(data)
	if err = shapeOf(to.Type()).decode(in, to); err == nil && in.weight > maxWeight(in.offset()) {
		err = errTooLarge
	}
	return in.offset(), err
}

// malformed does not wrap its cause, since an io.EOF inside a value must not pass
// for the end of a connection.
func malformed(cause error) error { return errors.New("malformed data: " + cause.Error()) }
