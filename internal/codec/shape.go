package codec

import (
	"cmp"
	"reflect"
	"strings"
	"sync"
)

// shape is what validate needs to know about a Go type.
type shape struct {
	pointee   int               // bytes behind a pointer
	fields    map[string]*shape // of a struct
	key, item *shape            // of a map; a list has only the item
	itemSize  int
}

// flat is the shape of a value with no parts, and of an unknown field, which is skipped.
var flat = new(shape)

func init() { flat.item = flat }

func (s *shape) keys() *shape { return cmp.Or(s.key, flat) }

var shapes sync.Map // by reflect.Type

func shapeOf(t reflect.Type) *shape {
	s, known := shapes.Load(t)
	if !known {
		s, _ = shapes.LoadOrStore(t, describe(t, map[reflect.Type]*shape{}))
	}
	return s.(*shape)
}

func describe(t reflect.Type, seen map[reflect.Type]*shape) *shape {
	if s := seen[t]; s != nil {
		return s
	}
	s := &shape{item: flat}
	seen[t] = s
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
		s.pointee += int(t.Size())
	}
	switch t.Kind() {
	case reflect.Struct:
		s.fields = map[string]*shape{}
		for _, field := range reflect.VisibleFields(t) {
			name, _, _ := strings.Cut(field.Tag.Get("msgpack"), ",")
			if field.IsExported() || field.Anonymous {
				s.fields[cmp.Or(name, field.Name)] = describe(field.Type, seen)
			}
		}
	case reflect.Map:
		s.key, s.item = describe(t.Key(), seen), describe(t.Elem(), seen)
		s.itemSize = int(t.Key().Size() + t.Elem().Size())
	case reflect.Slice, reflect.Array:
		s.item, s.itemSize = describe(t.Elem(), seen), int(t.Elem().Size())
	}
	return s
}
