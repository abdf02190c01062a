package catalog

import (
	"encoding/binary"
	"maps"
	"slices"
	"unsafe"
)

// coder packs fields into out or, if out is nil, unpacks them from in. So the
// layout is written once, in coder.inode, and the two directions cannot disagree.
// Packing never writes to a field, since other goroutines may be reading it.
type coder struct {
	out []byte
	in  string
	err error // the first failure to unpack
}

func (c *coder) packing() bool { return c.out != nil }

func (c *coder) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// finish fails unless all of the input has been unpacked, and was sound.
func (c *coder) finish() error {
	if c.err == nil && c.in != "" {
		return errMalformed
	}
	return c.err
}

// number codes a field as its distance from a value that it is usually near, which
// takes fewer bytes.
func number[T ~int | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64](c *coder, field *T, near T) {
	if c.packing() {
		c.out = binary.AppendVarint(c.out, int64(*field-near))
		return
	}
	distance, size := binary.Varint([]byte(c.in))
	if size <= 0 {
		c.fail(errMalformed)
		return
	}
	*field, c.in = near+T(distance), c.in[size:]
}

// flags codes booleans as the bits of one number. Unpacking refuses any further bit,
// since that announces a field which this build would misread.
func (c *coder) flags(fields ...*bool) {
	var bits uint64
	for i, field := range fields {
		if *field {
			bits |= 1 << i
		}
	}
	number(c, &bits, 0)
	if c.packing() {
		return
	}
	if bits>>len(fields) != 0 {
		c.fail(errTooNew)
	}
	for i, field := range fields {
		*field = bits&(1<<i) != 0
	}
}

func (c *coder) text(field *string) {
	size := uint64(len(*field))
	number(c, &size, 0)
	switch {
	case c.packing():
		c.out = append(c.out, *field...)
	case size > uint64(len(c.in)):
		c.fail(errMalformed)
	case size > 0:
		*field, c.in = c.in[:size], c.in[size:]
	}
}

// bytes unpacks without copying, since a large block has megabytes of checksums.
// That is safe because no part of an entry is ever changed.
func (c *coder) bytes(field *[]byte) {
	text := unsafe.String(unsafe.SliceData(*field), len(*field))
	c.text(&text)
	if !c.packing() && text != "" {
		*field = unsafe.Slice(unsafe.StringData(text), len(text))
	}
}

func (c *coder) xattrs(field *map[string][]byte) {
	count := len(*field)
	number(c, &count, 0)
	if c.packing() {
		for _, name := range slices.Sorted(maps.Keys(*field)) {
			c.text(&name)
			c.bytes(new((*field)[name]))
		}
		return
	}
	*field = map[string][]byte{}
	for ; count > 0 && c.err == nil; count-- {
		var name string
		var value []byte
		c.text(&name)
		c.bytes(&value)
		(*field)[name] = value
	}
}
