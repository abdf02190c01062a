//go:build mount

package mount

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"runtime/debug"

	"golang.org/x/sys/unix"
)

// content is bytes that were read. It prints as a summary.
type content string

func (c content) String() string {
	return fmt.Sprintf("%d bytes, crc %08x", len(c), crc32.ChecksumIEEE([]byte(c)))
}

// compare makes a call on both descriptors of an open file.
func compare[T comparable](m *model, f *openFile, what string, call func(fd int) (T, error)) {
	expect(m, f.node, f.label+": "+what, outcomeOf(call(f.local)), outcomeOf(call(f.mounted)))
}

func (m *model) change(f *openFile, what string, call func(fd int) error) {
	compare(m, f, what, func(fd int) (done, error) { return done{}, call(fd) })
}

// use does something to an open file, whether or not its flags allow that.
func (m *model) use(f *openFile) {
	pick(m.random, m.write, m.write, m.write, m.pwrite, m.pwrite, m.read, m.pread, m.seek,
		m.ftruncate, m.fallocate, m.writeMapped, m.copyRange, m.fsync, m.fstat)(f)
}

func (m *model) write(f *openFile) {
	data := m.bytes(m.size())
	// The offset after an append is only as fresh as the descriptor's last fstat.
	if flags, _ := unix.FcntlInt(uintptr(f.mounted), unix.F_GETFL, 0); flags&unix.O_APPEND != 0 {
		_, _ = fstat(f.mounted)
	}
	compare(m, f, fmt.Sprint("write ", len(data)), func(fd int) (int, error) { return unix.Write(fd, data) })
}

func (m *model) pwrite(f *openFile) {
	data, offset := m.bytes(m.size()), m.offset()
	compare(m, f, fmt.Sprintf("pwrite %d at %d", len(data), offset), func(fd int) (int, error) { return unix.Pwrite(fd, data, offset) })
}

func (m *model) read(f *openFile) {
	buffer := make([]byte, m.size())
	compare(m, f, fmt.Sprint("read ", len(buffer)), func(fd int) (content, error) {
		n, err := unix.Read(fd, buffer)
		return content(buffer[:max(n, 0)]), err
	})
}

func (m *model) pread(f *openFile) {
	size, offset := m.size(), m.offset()
	compare(m, f, fmt.Sprintf("pread %d at %d", size, offset), func(fd int) (content, error) { return pread(fd, size, offset) })
}

func pread(fd, size int, offset int64) (content, error) {
	buffer := make([]byte, size)
	n, err := unix.Pread(fd, buffer, offset)
	return content(buffer[:max(n, 0)]), err
}

// seek leaves out SEEK_HOLE and SEEK_DATA, which each filesystem may answer its own way.
func (m *model) seek(f *openFile) {
	offset, whence := m.offset()*pick[int64](m.random, 1, 1, -1), pick(m.random, io.SeekStart, io.SeekCurrent, io.SeekEnd)
	compare(m, f, fmt.Sprintf("seek %d, whence %d", offset, whence), func(fd int) (int64, error) { return unix.Seek(fd, offset, whence) })
}

func (m *model) ftruncate(f *openFile) {
	size := m.offset()
	m.change(f, fmt.Sprint("ftruncate ", size), func(fd int) error { return unix.Ftruncate(fd, size) })
}

func (m *model) fallocate(f *openFile) {
	mode := pick[uint32](m.random, 0, unix.FALLOC_FL_KEEP_SIZE, unix.FALLOC_FL_KEEP_SIZE|unix.FALLOC_FL_PUNCH_HOLE)
	offset, size := m.offset(), m.offset()
	m.change(f, fmt.Sprintf("fallocate %d at %d, mode %d", size, offset, mode), func(fd int) error {
		return unix.Fallocate(fd, mode, offset, size)
	})
}

func (m *model) writeMapped(f *openFile) {
	local, err := fstat(f.local)
	if err != nil || local.Size == 0 {
		return
	}
	offset := m.IntN(int(local.Size))
	data := m.bytes(min(m.size(), int(local.Size)-offset))
	m.change(f, fmt.Sprintf("write %d at %d through a mapping", len(data), offset), func(fd int) error {
		mapping, err := unix.Mmap(fd, 0, int(local.Size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			return err
		}
		return errors.Join(copyToMapping(mapping[offset:], data), unix.Munmap(mapping))
	})
}

// copyToMapping turns SIGBUS into an error, so that it is reported like any other.
func copyToMapping(mapping, data []byte) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			err = unix.EFAULT
		}
	}()
	copy(mapping, data)
	return nil
}

// copyRange copies from a file that nobody is writing.
func (m *model) copyRange(f *openFile) {
	name := m.likelyFile()
	if st, _ := m.identify(name); st.Ino == f.ino || m.writerOf(st.Ino) != nil {
		return
	}
	source := m.openOn(f.node, name, unix.O_RDONLY)
	if source == nil {
		return
	}
	from, to, size := pick(m.random, 0, m.offset()), m.offset(), pick(m.random, maxSize, m.size())
	what := fmt.Sprintf("%s: copy_file_range %d at %d from %s at %d", f.label, size, to, source.label, from)
	expect(m, f.node, what,
		outcomeOf(copyRange(source.local, from, f.local, to, size)),
		outcomeOf(copyRange(source.mounted, from, f.mounted, to, size)))
	m.close(source)
}

// copyRange repeats the call after a short copy, which any filesystem may make.
func copyRange(source int, from int64, target int, to int64, size int) (copied int, err error) {
	for {
		n, err := unix.CopyFileRange(source, &from, target, &to, size-copied, 0)
		if err != nil || n == 0 {
			return copied, err
		}
		copied += n
	}
}

func (m *model) fsync(f *openFile) {
	m.noteSync(f)
	m.change(f, "fsync", unix.Fsync)
}

// fstat leaves out the mode and owner of a removed file, which are as its node last saw them.
func (m *model) fstat(f *openFile) {
	compare(m, f, "fstat", func(fd int) (attributes, error) {
		a, err := fstat(fd)
		if a.Links == 0 {
			a.Mode, a.UID, a.GID = "", 0, 0
		}
		return a, err
	})
}
