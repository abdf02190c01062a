package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// optionalPrefix starts the msgpack name of a field that an earlier build may ignore,
// as in `msgpack:"?Hint,omitempty"`. Masters of both builds must still agree on what
// a transaction does, so a field that changes its outcome must not be optional.
const optionalPrefix = "?"

// maxFieldName bounds the msgpack name of a field, known or not.
const maxFieldName = 64

var errNotStruct = errors.New("a struct is not a map of named fields")

// strictDecoder decodes msgpack as the library does, except for a struct's field that
// it does not know, at any depth. It skips such a field if it is optional, and fails
// otherwise. The library can only skip all of them, or refuse all.
//
// It trusts the lengths in its input, so it must run under package codec, which has
// checked them.
type strictDecoder struct {
	*msgpack.Decoder
	name [maxFieldName]byte // of the field that is being looked up
}

var strictDecoders = sync.Pool{New: func() any { return new(strictDecoder) }}

// decodeStrictly is the body of a DecodeMsgpack method.
func decodeStrictly[T any](from *msgpack.Decoder, to *T) error {
	d := strictDecoders.Get().(*strictDecoder)
	d.Decoder = from
	err := d.decode(reflect.ValueOf(to).Elem())
	d.Decoder = nil
	strictDecoders.Put(d)
	if err != nil {
		return fmt.Errorf("it is damaged, or unknown to this blockfs: %w", err)
	}
	return nil
}

func (d *strictDecoder) decode(to reflect.Value) error {
	if !leadsToStruct(to.Type()) {
		return d.DecodeValue(to)
	}
	code, err := d.PeekCode()
	to.SetZero()
	switch {
	case err != nil:
		return err
	case code == msgpcode.Nil:
		return d.DecodeNil()
	case to.Kind() == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		return d.decode(to.Elem())
	case to.Kind() == reflect.Slice:
		return d.decodeSlice(to)
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		return d.decodeStruct(to)
	}
	return errNotStruct // DecodeMapLen would look inside an extension, where codec has not
}

// leadsToStruct reports whether a type is a struct, or pointers or slices of one. No
// stored type has a struct inside a map.
func leadsToStruct(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct
}

func (d *strictDecoder) decodeSlice(to reflect.Value) error {
	items, err := d.DecodeArrayLen()
	if err != nil {
		return err
	}
	to.Grow(items)
	to.SetLen(items)
	for i := 0; i < items && err == nil; i++ {
		err = d.decode(to.Index(i))
	}
	return err
}

func (d *strictDecoder) decodeStruct(to reflect.Value) error {
	fields := fieldsByName(to.Type())
	count, err := d.DecodeMapLen()
	for ; count > 0 && err == nil; count-- {
		err = d.decodeField(to, fields)
	}
	return err
}

func (d *strictDecoder) decodeField(of reflect.Value, fields map[string]int) error {
	size, err := d.DecodeBytesLen()
	if err != nil || size < 0 || size > maxFieldName {
		return cmp.Or(err, errNotStruct)
	}
	name := d.name[:size]
	if err := d.ReadFull(name); err != nil {
		return err
	}
	if index, known := fields[string(name)]; known {
		return d.decode(of.Field(index))
	}
	if bytes.HasPrefix(name, []byte(optionalPrefix)) {
		return d.Skip()
	}
	return fmt.Errorf("unknown field %q", name)
}

var fieldsOfTypes sync.Map // the results of fieldsByName

// fieldsByName returns the index of each field of a struct, by its msgpack name.
func fieldsByName(t reflect.Type) map[string]int {
	if fields, ok := fieldsOfTypes.Load(t); ok {
		return fields.(map[string]int)
	}
	fields := map[string]int{}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("msgpack"), ","); field.IsExported() {
			fields[cmp.Or(name, field.Name)] = field.Index[0]
		}
	}
	fieldsOfTypes.Store(t, fields)
	return fields
}
