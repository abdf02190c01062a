package codec

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// decode fills a value, which must be zero. A nil leaves it so.
func (s *shape) decode(in *input, to reflect.Value) error {
	code, err := in.peek()
	switch {
	case err != nil:
		return err
	case code == msgpcode.Nil && s.form != formOther:
		return in.decoder.DecodeNil()
	case s.form == formPointer:
		if err := in.charge(s.itemSize); err != nil {
			return err
		}
		to.Set(reflect.New(to.Type().Elem()))
		return s.item.decode(in, to.Elem())
	case s.form == formStruct && isMap(code):
		return s.decodeStruct(in, to)
	case s.form == formMap && isMap(code):
		return s.decodeMap(in, to)
	case s.form == formList && isList(code):
		return s.decodeList(in, to)
	case isMap(code), isList(code):
		return s.decodeOther(in, to)
	}
	return s.decodeFlat(in, to)
}

func (s *shape) decodeFlat(in *input, to reflect.Value) error {
	switch s.form {
	case formBool:
		return set(in.decoder.DecodeBool, to.SetBool)
	case formInt:
		return set(in.decoder.DecodeInt64, to.SetInt)
	case formUint:
		return set(in.decoder.DecodeUint64, to.SetUint)
	case formString:
		return set(in.bytes, func(text []byte) { to.SetString(string(text)) })
	case formBytes:
		return set(in.bytes, func(data []byte) { to.SetBytes(bytes.Clone(data)) })
	}
	return s.decodeOther(in, to)
}

// decodeOther checks a value's lengths and depth. Then it has the library decode the value,
// or else reports that it does not fit.
func (s *shape) decodeOther(in *input, to reflect.Value) error {
	start := in.offset()
	if err := in.skip(); err != nil {
		return err
	} else if s.form == formStruct {
		return errNotStruct
	} else if s.form != formOther {
		return errWrongType
	}
	in.seek(start)
	return in.decoder.DecodeValue(to)
}

func set[T any](read func() (T, error), store func(T)) error {
	value, err := read()
	if err == nil {
		store(value)
	}
	return err
}

func (s *shape) decodeList(in *input, to reflect.Value) error {
	count, err := in.enter(in.decoder.DecodeArrayLen, s.itemSize)
	if err != nil {
		return err
	}
	defer in.leave()
	to.Set(reflect.MakeSlice(to.Type(), count, count))
	for i := 0; i < count && err == nil; i++ {
		err = s.item.decode(in, to.Index(i))
	}
	return err
}

func (s *shape) decodeMap(in *input, to reflect.Value) error {
	count, err := in.enter(in.decoder.DecodeMapLen, s.itemSize)
	if err != nil {
		return err
	}
	defer in.leave()
	to.Set(reflect.MakeMap(to.Type()))
	key, item := reflect.New(to.Type().Key()).Elem(), reflect.New(to.Type().Elem()).Elem()
	for range count {
		key.SetZero()
		item.SetZero()
		if err := s.key.decode(in, key); err != nil {
			return err
		}
		if err := s.item.decode(in, item); err != nil {
			return err
		}
		to.SetMapIndex(key, item)
	}
	return nil
}

func (s *shape) decodeStruct(in *input, to reflect.Value) error {
	count, err := in.enter(in.decoder.DecodeMapLen, 0)
	if err != nil {
		return err
	}
	defer in.leave()
	for ; count > 0 && err == nil; count-- {
		err = s.decodeField(in, to)
	}
	return err
}

func (s *shape) decodeField(in *input, of reflect.Value) error {
	name, err := in.bytes()
	if err != nil {
		return err
	}
	i := slices.IndexFunc(s.fields, func(f field) bool { return f.name == string(name) })
	if i < 0 && s.strict && !isOptional(name) {
		return fmt.Errorf("it is damaged, or unknown to this blockfs: unknown field %.*q", maxFieldName, name)
	} else if i < 0 {
		return in.skip()
	}
	for _, index := range s.fields[i].index {
		if of, err = in.follow(of); err != nil {
			return err
		}
		of = of.Field(index)
	}
	if !of.IsZero() {
		return errRepeatedField
	}
	return s.fields[i].shape.decode(in, of)
}

func isOptional(name []byte) bool {
	return len(name) <= maxFieldName && bytes.HasPrefix(name, []byte(optionalPrefix))
}

// follow returns a struct, or the one behind an embedded pointer, which it makes if need be.
func (in *input) follow(v reflect.Value) (_ reflect.Value, err error) {
	if v.Kind() == reflect.Pointer && v.IsNil() {
		v.Set(reflect.New(v.Type().Elem()))
		err = in.charge(int(v.Type().Elem().Size()))
	}
	return reflect.Indirect(v), err
}
