//go:build mount

package mounttest

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// maxHeld bounds the writers, and the readers, that stay open while other
// actions rename, replace and remove their files.
const maxHeld = 4

func (m *model) holdWriter() {
	if len(m.writers) == maxHeld {
		return
	}
	name := pick(m.dice, m.likelyFile(), m.anyName())
	version, err := readFile(m.path(name))
	born := err == nil
	if earlier := m.writerAt(name); earlier != nil {
		version, born = earlier.version, earlier.born
	}
	if f := m.open(name, m.withAnyFlags(pick(m.dice, unix.O_WRONLY, unix.O_RDWR))); f != nil {
		f.version, f.born = version, born
		m.writers = append(m.writers, f)
	}
}

func (m *model) useWriter() {
	if len(m.writers) > 0 {
		m.use(pick(m.dice, m.writers...))
	}
}

func (m *model) closeWriter() { m.writers = m.closeOne(m.writers) }
func (m *model) closeReader() { m.readers = m.closeOne(m.readers) }

func (m *model) closeOne(files []*openFile) []*openFile {
	if len(files) == 0 {
		return nil
	}
	i := m.IntN(len(files))
	m.close(files[i])
	return slices.Delete(files, i, i+1)
}

// readElsewhere reads a file that another node is writing. Unlike on a local
// disk that gives the last version, or nothing for a new plain file.
func (m *model) readElsewhere() {
	n := m.anyNode()
	for _, name := range m.children(m.anyDir(), 0) {
		writer := m.writerAt(name)
		if writer == nil || writer.node == n {
			continue
		}
		if waits := !writer.born && (writer.put || isBlockID(name)); !waits {
			expect(m, n, name+": read during a write", outcomeOf(writer.version, nil), outcomeOf(readFile(n.path(name))))
		}
	}
}

func (m *model) holdReader() {
	name := m.likelyFile()
	version, err := readFile(m.path(name))
	if err != nil || len(m.readers) == maxHeld || m.writerAt(name) != nil {
		return
	}
	if f := m.open(name, unix.O_RDONLY); f != nil {
		f.version = version
		m.readers = append(m.readers, f)
	}
}

// readHeld wants the version that the reader opened, where a local disk would
// show later writes.
func (m *model) readHeld() {
	if len(m.readers) == 0 {
		return
	}
	f := pick(m.dice, m.readers...)
	offset, size := m.IntN(len(f.version)+1), pick(m.dice, m.size(), len(f.version)+1)
	want := f.version[offset:min(offset+size, len(f.version))]
	what := fmt.Sprintf("%s: pread %d at %d of the opened version", f.label, size, offset)
	expect(m, f.node, what, outcomeOf(want, nil), outcomeOf(pread(f.mounted, size, int64(offset))))
}
