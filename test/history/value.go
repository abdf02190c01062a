package history

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
)

const (
	headerSize = 8
	sizeBits   = 24
)

// Value identifies the bytes of one put. The bytes start with the Value, and the rest are generated
// from it, so a reader can check them without knowing what was written. The zero Value has no bytes.
type Value uint64

// NewValue returns a value of between 8 bytes and 16 MiB. The serial number makes it unique.
func NewValue(serial, size int) Value { return Value(serial<<sizeBits | max(size, headerSize)) }

// Serial returns the number that the value was made with.
func (v Value) Serial() int { return int(v >> sizeBits) }

func (v Value) size() int { return int(v & (1<<sizeBits - 1)) }

func (v Value) String() string { return fmt.Sprintf("#%d (%d bytes)", v.Serial(), v.size()) }

// Bytes returns what to write.
func (v Value) Bytes() []byte {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], uint64(v))
	data := make([]byte, v.size())
	header := copy(data, key[:headerSize])
	_, _ = rand.NewChaCha8(key).Read(data[header:]) // never fails
	return data
}

func headerOf(data []byte) Value {
	if len(data) < headerSize {
		return 0
	}
	return Value(binary.LittleEndian.Uint64(data))
}

// Cut splits some bytes into the value that they start with, and what has been appended to it.
func Cut(data []byte) (value, rest []byte) {
	end := min(headerOf(data).size(), len(data))
	return data[:end], data[end:]
}

// Identify returns the value that some bytes are the whole of, or a prefix of. It fails if they are
// neither.
func Identify(data []byte) (v Value, whole bool, err error) {
	v = headerOf(data)
	want := v.Bytes()
	for i := range data {
		if i == len(want) || data[i] != want[i] {
			return v, false, fmt.Errorf("byte %d of %d is not that of value %v", i, len(data), v)
		}
	}
	return v, len(data) == len(want), nil
}
