package codec

import (
	"cmp"
	"reflect"

	"github.com/vmihailenco/msgpack/v5"
)

func (s *shape) encode(e *msgpack.Encoder, v reflect.Value) error {
	switch s.form {
	case formOther:
		return e.EncodeValue(v)
	case formBool:
		return e.EncodeBool(v.Bool())
	case formInt:
		return e.EncodeInt(v.Int())
	case formUint:
		return e.EncodeUint(v.Uint())
	case formString:
		return e.EncodeString(v.String())
	case formBytes:
		return e.EncodeBytes(v.Bytes())
	case formStruct:
		return s.encodeStruct(e, v)
	}
	switch {
	case v.IsNil():
		return e.EncodeNil()
	case s.form == formPointer:
		return s.item.encode(e, v.Elem())
	case s.form == formList:
		return s.encodeList(e, v)
	default:
		return s.encodeMap(e, v)
	}
}

func (s *shape) encodeList(e *msgpack.Encoder, v reflect.Value) error {
	err := e.EncodeArrayLen(v.Len())
	for i := 0; i < v.Len() && err == nil; i++ {
		err = s.item.encode(e, v.Index(i))
	}
	return err
}

func (s *shape) encodeMap(e *msgpack.Encoder, v reflect.Value) error {
	err := e.EncodeMapLen(v.Len())
	for items := v.MapRange(); err == nil && items.Next(); {
		err = cmp.Or(s.key.encode(e, items.Key()), s.item.encode(e, items.Value()))
	}
	return err
}

func (s *shape) encodeStruct(e *msgpack.Encoder, v reflect.Value) error {
	err := e.EncodeMapLen(s.countWritten(v))
	for i := 0; i < len(s.fields) && err == nil; i++ {
		f := &s.fields[i]
		if value, written := f.written(v); written {
			err = cmp.Or(e.EncodeString(f.name), f.shape.encode(e, value))
		}
	}
	return err
}

func (s *shape) countWritten(v reflect.Value) (count int) {
	for i := range s.fields {
		if _, written := s.fields[i].written(v); written {
			count++
		}
	}
	return count
}

// written returns a field of a struct, unless it is to be left out. So are the fields
// behind an embedded pointer that is nil.
func (f *field) written(of reflect.Value) (reflect.Value, bool) {
	v, behindNil := of.FieldByIndexErr(f.index)
	return v, behindNil == nil && (!f.omitEmpty || !f.shape.isEmpty(v))
}

// isEmpty is the library's meaning of omitempty.
func (s *shape) isEmpty(v reflect.Value) bool {
	switch kind := v.Kind(); {
	case s.hasIsZero:
		return kind == reflect.Pointer && v.IsNil() || v.Interface().(zeroer).IsZero()
	case kind == reflect.Struct:
		return s.form == formStruct && s.countWritten(v) == 0
	case kind == reflect.Slice, kind == reflect.Map, kind == reflect.Array:
		return v.Len() == 0
	default:
		return v.IsZero()
	}
}
