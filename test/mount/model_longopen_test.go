//go:build mount

package mount

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

// maxLongOpen limits the writers, and the readers, that stay open while other actions rename,
// replace and remove their files.
const maxLongOpen = 4

// draft is what other nodes may see of a file while it has writers.
type draft struct {
	base    content // the last published version
	hasBase bool    // the file has a published version
	// publishedEarly marks an ordinary file that may be published before its last close. That is
	// any but one whose bytes are being rewritten, and have had no fsync.
	publishedEarly bool
}

func (m *model) openLongWriter() {
	if len(m.writers) == maxLongOpen {
		return
	}
	name, flags := pick(m.random, m.likelyFile(), m.anyName()), m.withAnyFlags(pick(m.random, unix.O_WRONLY, unix.O_RDWR))
	base, err := readFile(m.path(name))
	d := &draft{base: base, hasBase: err == nil, publishedEarly: flags&unix.O_SYNC != 0 || flags&unix.O_TRUNC == 0 || len(base) == 0}
	if earlier := m.writerAt(name); earlier != nil {
		d = earlier.draft
	}
	if f := m.open(name, flags); f != nil {
		f.draft = d
		m.writers = append(m.writers, f)
	}
}

func (m *model) noteSync(f *openFile) {
	if writer := m.writerOf(f.ino); writer != nil {
		writer.draft.publishedEarly = true
	}
}

// noteWriterClosed follows the close of one of a file's writers, which is nil for a truncation by name.
func (m *model) noteWriterClosed(ino uint64, closed *openFile) {
	others := slices.DeleteFunc(slices.Clone(m.writers), func(f *openFile) bool { return f.ino != ino || f == closed })
	rewriterLeft := closed != nil && closed.draft != nil
	if len(others) > 0 && (rewriterLeft || !slices.ContainsFunc(others, func(f *openFile) bool { return f.flags&unix.O_APPEND == 0 })) {
		others[0].draft.publishedEarly = true
	}
}

func (m *model) useWriter() {
	if len(m.writers) > 0 {
		m.use(pick(m.random, m.writers...))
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

// readElsewhere reads a file that another node is writing. Unlike a local disk, blockfs must then
// give the last version of a put, or of a file that is being rewritten.
func (m *model) readElsewhere() {
	n := m.anyNode()
	for _, name := range m.children(m.anyDir(), 0) {
		writer := m.writerAt(name)
		if writer == nil || writer.node == n || writer.draft.publishedEarly && !writer.put {
			continue
		}
		if waits := !writer.draft.hasBase && (writer.put || m.isAtomic(name)); !waits {
			expect(m, n, name+": read during a write", outcomeOf(writer.draft.base, nil), outcomeOf(readFile(n.Path(name))))
		}
	}
}

func (m *model) openLongReader() {
	name := m.likelyFile()
	version, err := readFile(m.path(name))
	if err != nil || len(m.readers) == maxLongOpen || m.writerAt(name) != nil {
		return
	}
	if f := m.open(name, unix.O_RDONLY); f != nil {
		f.version = version
		m.readers = append(m.readers, f)
	}
}

// readLongOpen checks that a reader still gets the version that it opened, where a local disk would
// show later writes. It may also get bytes that have been added since.
func (m *model) readLongOpen() {
	if len(m.readers) == 0 {
		return
	}
	f := pick(m.random, m.readers...)
	offset, size := m.IntN(len(f.version)+1), pick(m.random, m.size(), len(f.version)+1)
	want := f.version[offset:min(offset+size, len(f.version))]
	what := fmt.Sprintf("%s: pread %d at %d of the opened version", f.label, size, offset)
	got, err := pread(f.mounted, size, int64(offset))
	expect(m, f.node, what, outcomeOf(want, nil), outcomeOf(got[:min(len(got), len(want))], err))
}
