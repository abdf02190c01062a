package codec

import (
	"cmp"
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
)

// form is how the values of a type are written.
type form int

const (
	formOther form = iota // left to the library: a float, an array, or a type that marshals itself
	formBool
	formInt
	formUint
	formString
	formBytes
	formPointer
	formList
	formMap
	formStruct
)

// shape is what the codec needs to know about a Go type. It is worked out once.
type shape struct {
	form      form
	hasIsZero bool
	key, item *shape  // of a map; a list and a pointer have only the item
	itemSize  int     // in memory, with its key
	fields    []field // of a struct, with those of the structs that it embeds
	strict    bool    // it is a Strict struct, or inside one
}

type field struct {
	name      string
	index     []int
	omitEmpty bool
	shape     *shape
}

type zeroer interface{ IsZero() bool }

var marshalers = []reflect.Type{
	reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
	reflect.TypeFor[msgpack.Marshaler](), reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.CustomDecoder](),
}

func formOf(t reflect.Type) form {
	if slices.ContainsFunc(marshalers, reflect.PointerTo(t).Implements) {
		return formOther
	}
	switch t.Kind() {
	case reflect.Bool:
		return formBool
	case reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64:
		return formInt
	case reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return formUint
	case reflect.String:
		return formString
	case reflect.Pointer:
		return formPointer
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return formBytes
		}
		return formList
	case reflect.Map:
		return formMap
	case reflect.Struct:
		return formStruct
	default:
		return formOther
	}
}

var shapes sync.Map // by reflect.Type

func shapeOf(t reflect.Type) *shape {
	s, known := shapes.Load(t)
	if !known {
		s, _ = shapes.LoadOrStore(t, describer{}.describe(t, false))
	}
	return s.(*shape)
}

// describer has the shapes that have been begun, since a type may contain itself.
type describer map[typeInContext]*shape

type typeInContext struct {
	reflect.Type
	strict bool
}

func (d describer) describe(t reflect.Type, strict bool) *shape {
	strict = strict || reflect.PointerTo(t).Implements(reflect.TypeFor[Strict]())
	if s := d[typeInContext{t, strict}]; s != nil {
		return s
	}
	s := &shape{form: formOf(t), hasIsZero: t.Implements(reflect.TypeFor[zeroer]()), strict: strict}
	d[typeInContext{t, strict}] = s
	switch s.form {
	case formPointer, formList:
		s.item, s.itemSize = d.describe(t.Elem(), strict), int(t.Elem().Size())
	case formMap:
		s.key, s.item, s.itemSize = d.describe(t.Key(), strict), d.describe(t.Elem(), strict), int(t.Key().Size()+t.Elem().Size())
	case formStruct:
		s.fields = d.fieldsOf(t, strict)
	}
	return s
}

// fieldsOf lists an embedded struct's fields in its place, unless one has a name that is taken.
func (d describer) fieldsOf(t reflect.Type, strict bool) (fields []field) {
	isTaken := func(f field) bool {
		return slices.ContainsFunc(fields, func(earlier field) bool { return earlier.name == f.name })
	}
	for f := range t.Fields() {
		name, option, _ := strings.Cut(f.Tag.Get("msgpack"), ",")
		if name == "-" || !f.IsExported() && !f.Anonymous {
			continue
		}
		if embedded := indirect(f.Type); f.Anonymous && formOf(embedded) == formStruct {
			if inner := d.fieldsOf(embedded, strict); !slices.ContainsFunc(inner, isTaken) {
				for _, promoted := range inner {
					promoted.index = slices.Concat(f.Index, promoted.index)
					fields = append(fields, promoted)
				}
				continue
			}
		}
		fields = append(fields, field{name: cmp.Or(name, f.Name), index: f.Index, omitEmpty: option == "omitempty", shape: d.describe(f.Type, strict)})
	}
	return fields
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
