// Package waltest is a directory in memory for tests of the journal, on which any call can be
// made to fail or hang, and the power can be cut.
//
// It promises no more than POSIX does. A file's bytes and size are durable once it is synced,
// and a name once the directory is; a rename is atomic. Of the rest a power cut keeps any
// part. As on Linux, a sync that fails leaves the bytes readable, but never writes them.
package waltest

import (
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/blockfs/blockfs/master/journal/wal"
)

// sectorSize is the unit in which a power cut keeps or loses bytes. It is small, so that
// even short frames are torn.
const sectorSize = 32

// Call names a method that changes the disk.
type Call string

// These are the calls that an interceptor sees.
const (
	Create   Call = "create"
	Write    Call = "write"
	Allocate Call = "allocate"
	SyncFile Call = "sync"
	Rename   Call = "rename"
	Remove   Call = "remove"
	SyncDir  Call = "sync directory"
)

// Disk is a wal.Dir.
type Disk struct {
	segmentSize int64
	intercept   atomic.Pointer[func(Call) error]

	mu             sync.Mutex
	capacity       int64
	names, durable map[string]*inode
	unsynced       []map[string]*inode // changes to names, each atomic; nil removes a name
}

type inode struct {
	seen, durable []byte
	dirty         map[int]struct{} // sectors
}

// New returns an empty disk with no limit on its size.
func New(segmentSize int64) *Disk {
	return &Disk{segmentSize: segmentSize, capacity: math.MaxInt64, names: map[string]*inode{}, durable: map[string]*inode{}}
}

// Intercept has a function run before each change. An error from it fails the call.
func (d *Disk) Intercept(f func(Call) error) { d.intercept.Store(&f) }

// SetFree limits the disk to what it holds now, and so many more bytes.
func (d *Disk) SetFree(bytes int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = d.used() + bytes
}

// PowerCut returns what a power cut now would leave. For each thing that is not synced, it
// asks whether that has reached the disk.
func (d *Disk) PowerCut(landed func() bool) *Disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	names := maps.Clone(d.durable)
	for _, change := range d.unsynced {
		if landed() {
			maps.Copy(names, change)
		}
	}
	after := New(d.segmentSize)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if in := names[name]; in != nil {
			data := in.flushed(landed)
			after.names[name] = &inode{seen: data, durable: slices.Clone(data), dirty: map[int]struct{}{}}
		}
	}
	after.durable = maps.Clone(after.names)
	return after
}

// flushed returns the file's durable bytes, with those of the rest that have landed.
func (in *inode) flushed(landed func() bool) []byte {
	data := make([]byte, len(in.seen))
	copy(data, in.durable)
	for _, sector := range slices.Sorted(maps.Keys(in.dirty)) {
		if start := sector * sectorSize; landed() && start < len(data) {
			copy(data[start:min(start+sectorSize, len(data))], in.seen[start:])
		}
	}
	if len(in.durable) < len(data) && !landed() {
		return data[:len(in.durable)]
	}
	return data
}

func (d *Disk) used() (bytes int64) {
	for _, in := range d.names {
		bytes += int64(len(in.seen))
	}
	return bytes
}

// change makes a call under the lock, unless the interceptor fails it.
func (d *Disk) change(call Call, do func() error) error {
	if intercept := d.intercept.Load(); intercept != nil && *intercept != nil {
		if err := (*intercept)(call); err != nil {
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return do()
}

func (d *Disk) setNames(change map[string]*inode) {
	maps.Copy(d.names, change)
	maps.DeleteFunc(d.names, func(_ string, in *inode) bool { return in == nil })
	d.unsynced = append(d.unsynced, change)
}

// Open implements wal.Dir.
func (d *Disk) Open(name string, flags int) (wal.File, error) {
	if flags&os.O_CREATE != 0 {
		err := d.change(Create, func() error {
			if d.names[name] == nil || flags&os.O_TRUNC != 0 {
				d.setNames(map[string]*inode{name: {dirty: map[int]struct{}{}}})
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.names[name] == nil {
		return nil, fs.ErrNotExist
	}
	return file{d, d.names[name]}, nil
}

// List implements wal.Dir.
func (d *Disk) List() ([]string, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.names)), nil
}

// Rename implements wal.Dir.
func (d *Disk) Rename(from, to string) error {
	return d.change(Rename, func() error {
		if d.names[from] == nil {
			return fs.ErrNotExist
		}
		d.setNames(map[string]*inode{from: nil, to: d.names[from]})
		return nil
	})
}

// Remove implements wal.Dir.
func (d *Disk) Remove(name string) error {
	return d.change(Remove, func() error {
		if d.names[name] == nil {
			return fs.ErrNotExist
		}
		d.setNames(map[string]*inode{name: nil})
		return nil
	})
}

// Sync implements wal.Dir.
func (d *Disk) Sync() error {
	return d.change(SyncDir, func() error {
		d.durable, d.unsynced = maps.Clone(d.names), nil
		return nil
	})
}

// Free implements wal.Dir.
func (d *Disk) Free() (bytes int64, inodes uint64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.capacity - d.used(), math.MaxUint64, nil
}

// SegmentSize implements wal.Dir.
func (d *Disk) SegmentSize() int64 { return d.segmentSize }

type file struct {
	disk *Disk
	*inode
}

func (f file) ReadAt(p []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	n := copy(p, f.seen[min(int(offset), len(f.seen)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.disk.change(Write, func() error {
		if err := f.grow(offset + int64(len(p))); err != nil {
			return err
		}
		n = copy(f.seen[offset:], p)
		for sector := int(offset) / sectorSize; sector*sectorSize < int(offset)+n; sector++ {
			f.dirty[sector] = struct{}{}
		}
		return nil
	})
	return n, err
}

func (f file) grow(size int64) error {
	more := max(size-int64(len(f.seen)), 0)
	if more > 0 && more > f.disk.capacity-f.disk.used() {
		return syscall.ENOSPC
	}
	f.seen = append(f.seen, make([]byte, more)...)
	return nil
}

func (f file) Allocate(size int64) error {
	return f.disk.change(Allocate, func() error { return f.grow(size) })
}

func (f file) Sync() error {
	err := f.disk.change(SyncFile, func() error {
		f.durable = f.flushed(func() bool { return true })
		clear(f.dirty)
		return nil
	})
	if err != nil {
		f.disk.mu.Lock()
		defer f.disk.mu.Unlock()
		clear(f.dirty)
	}
	return err
}

func (f file) Size() (int64, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return int64(len(f.seen)), nil
}

func (file) Close() error { return nil }
