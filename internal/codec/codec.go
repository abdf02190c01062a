// Package codec is msgpack for bytes that may be damaged: messages, commands
// and the stored catalog. Decoding never panics, and takes memory in proportion
// to its input.
package codec

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

var errLeftOver = errors.New("bytes follow its end")

// Encode appends a value. It writes structs as maps, so that fields can be added.
func Encode[T any](to *bytes.Buffer, value *T) error {
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(to)
	encoder.UseCompactInts(true)
	return encoder.Encode(value)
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
	in := inputs.Get().(*input)
	defer func() {
		in.start(nil)
		inputs.Put(in)
	}()
	size, err := in.validate(data, shapeOf(reflect.TypeFor[T]()))
	if err == nil {
		err = decode(in, data[:size], &value)
	}
	if err != nil {
		var none T
		return none, nil, malformed(err)
	}
	return value, data[size:], nil
}

// input is some bytes, and a decoder that does not read ahead in them.
type input struct {
	data    []byte
	unread  bytes.Reader
	decoder *msgpack.Decoder
}

var inputs = sync.Pool{New: func() any { return &input{decoder: msgpack.NewDecoder(nil)} }}

func (in *input) start(data []byte) {
	in.data = data
	in.unread.Reset(data)
	in.decoder.Reset(&in.unread)
}

// decode decodes a value that has been validated. It recovers from the library's panics,
// such as the one on a nil where a time belongs.
func decode[T any](in *input, data []byte, value *T) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("%w: %v", errWrongType, panicked)
		}
	}()
	in.start(data)
	return in.decoder.Decode(value)
}

// malformed does not wrap its cause, since an io.EOF inside a value must not pass
// for the end of a connection.
func malformed(cause error) error { return errors.New("malformed data: " + cause.Error()) }
