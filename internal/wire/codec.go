package wire

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// maxDepth bounds the nesting of a message.
const maxDepth = 32

var (
	errTooDeep  = errors.New("it is nested too deeply")
	errOverrun  = errors.New("a length runs past its end")
	errLeftOver = errors.New("bytes follow its end")
)

// encode writes structs as maps, so that fields can be added.
func encode[T any](to *bytes.Buffer, msg *T) error {
	encoder := msgpack.GetEncoder()
	defer msgpack.PutEncoder(encoder)
	encoder.Reset(to)
	encoder.UseCompactInts(true)
	return encoder.Encode(msg)
}

// decode reads the one value in body. The result shares no memory with it.
func decode[T any](body *bytes.Reader) (T, error) {
	decoder := msgpack.GetDecoder()
	defer msgpack.PutDecoder(decoder)
	decoder.Reset(body)

	var msg, none T
	err := vet(decoder, body)
	if err == nil {
		err = fill(decoder, &msg)
	}
	if err != nil {
		// Not wrapped: the end of a body must not pass for that of the connection.
		return none, fmt.Errorf("it sent a malformed message: %s", err.Error())
	}
	return msg, nil
}

// fill survives the library's panics, such as that on a nil where a time belongs.
func fill[T any](decoder *msgpack.Decoder, msg *T) (err error) {
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("it does not fit its type: %v", panicked)
		}
	}()
	return decoder.Decode(msg)
}

// vet walks body and rewinds it. The library allocates whatever lengths
// declare, and recurses until the stack overflows.
func vet(decoder *msgpack.Decoder, body *bytes.Reader) error {
	if err := walk(decoder, body, maxDepth); err != nil {
		return err
	}
	if body.Len() > 0 {
		return errLeftOver
	}
	_, err := body.Seek(0, io.SeekStart)
	return err
}

func walk(decoder *msgpack.Decoder, body *bytes.Reader, depth int) error {
	if depth == 0 {
		return errTooDeep
	}
	values, size, err := readPrefix(decoder)
	if err != nil {
		return err
	}
	if declared := values + size; declared < 0 || declared > body.Len() {
		return errOverrun
	}
	for range values {
		if err := walk(decoder, body, depth-1); err != nil {
			return err
		}
	}
	_, err = body.Seek(int64(size), io.SeekCurrent)
	return err
}

// readPrefix reads a scalar, or the start of a longer value. It returns how
// many values, or else how many bytes, make up the rest.
func readPrefix(decoder *msgpack.Decoder) (values, size int, err error) {
	code, err := decoder.PeekCode()
	if err != nil {
		return 0, 0, err
	}
	switch {
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		values, err = decoder.DecodeMapLen()
		values *= 2
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		values, err = decoder.DecodeArrayLen()
	case msgpcode.IsString(code), msgpcode.IsBin(code):
		size, err = decoder.DecodeBytesLen()
	case msgpcode.IsExt(code):
		_, size, err = decoder.DecodeExtHeader()
	default:
		err = decoder.Skip()
	}
	return values, size, err
}

// Marshal encodes a message that travels some other way than in a frame.
func Marshal[T any](msg T) ([]byte, error) {
	var body bytes.Buffer
	err := encode(&body, &msg)
	return body.Bytes(), err
}

// Unmarshal decodes what Marshal made, with the same checks as a frame's body.
func Unmarshal[T any](body []byte) (T, error) { return decode[T](bytes.NewReader(body)) }
