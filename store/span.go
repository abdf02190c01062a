package store

import (
	"sync"

	"golang.org/x/sys/unix"
)

// mapping is a view of a whole draft, made at its first use.
type mapping struct {
	once  sync.Once
	bytes []byte
}

// MapRange returns a range of a draft whose size was given, until Close. It returns
// nil if the file cannot be mapped.
func (d *Writer) MapRange(offset int64, length int) []byte {
	m := &d.mapping
	m.once.Do(func() {
		m.bytes, _ = unix.Mmap(int(d.File().Fd()), 0, int(d.spec.Size), unix.PROT_READ, unix.MAP_SHARED)
	})
	if m.bytes == nil {
		return nil
	}
	return m.bytes[offset:][:length]
}

func (m *mapping) close() {
	unmap(m.bytes)
}
