package passthrough

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// reserveName is what the reserve file is called between its creation and its unlinking.
const reserveName = "ballast"

// reserveFile holds space for the node's own needs, such as the catalog, in case a draft
// fills a filesystem before it can be stopped. The file has no name, so a node that is
// killed leaves that space free for its next start.
type reserveFile struct {
	mu   sync.Mutex
	file *os.File
}

// take only does its best, since not every filesystem can allocate space ahead.
func (r *reserveFile) take(v *volume.Volume) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		return
	}
	path := v.Path(reserveName)
	file, err := path.Open(unix.O_WRONLY | unix.O_CREAT)
	if err != nil {
		return
	}
	r.file = file
	if path.Remove() == nil {
		_ = unix.Fallocate(int(file.Fd()), 0, 0, layout.CatalogRoom)
	}
}

func (r *reserveFile) release() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}
