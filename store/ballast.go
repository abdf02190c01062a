package store

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

const ballastName = "ballast"

// ballast is space that is held for the node's own needs, such as the catalog, in case a
// draft that the kernel writes fills a filesystem before it can be stopped. The file has no name, so
// a node that is killed leaves room for its next start.
type ballast struct {
	mu   sync.Mutex
	file *os.File
}

// take does its best: not every filesystem can set space aside.
func (b *ballast) take(v *volume) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file != nil {
		return
	}
	at := place{v, ballastName}
	file, err := at.open(unix.O_WRONLY | unix.O_CREAT)
	if err != nil {
		return
	}
	if b.file = file; at.remove() == nil {
		_ = unix.Fallocate(int(file.Fd()), 0, 0, catalogSpare)
	}
}

func (b *ballast) drop() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file != nil {
		b.file.Close()
		b.file = nil
	}
}
