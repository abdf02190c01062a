package kept

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/checksum"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Draft is a draft as its recovery link describes it. It can be a map key.
type Draft struct {
	Provenance
	Synced bool
	// MayBeTorn marks a draft that was not synced before its machine restarted. It
	// can lack any of its bytes, even those that it copied from its base.
	MayBeTorn bool

	path   volume.Path
	extent Extent
}

// Path returns where the recovery link is.
func (d Draft) Path() volume.Path { return d.path }

// Extent says how much of the file is the draft's.
func (d Draft) Extent() Extent { return d.extent }

// Size measures the draft, given its open file.
func (d Draft) Size(file *os.File) (int64, error) {
	st, err := volume.Fstat(file)
	if d.extent.IsPrefix {
		return min(d.extent.Size, st.Size), err
	}
	return st.Size, err
}

// State is a kept draft's file at one moment.
type State struct {
	Size int64
	// InUse is set while a program can still write it. The kernel goes on serving
	// a file that it was given, even after the node that gave it has gone.
	InUse bool
}

// State fails with block.ErrNotFound if someone has deleted the file.
func (d Draft) State() (State, error) {
	file, err := d.path.Open(unix.O_RDONLY)
	if errors.Is(err, os.ErrNotExist) {
		return State{}, block.ErrNotFound
	} else if err != nil {
		return State{}, err
	}
	defer file.Close()
	inUse := volume.OpenForWriting(file) // asked first, so that if it is false, the size is final
	size, err := d.Size(file)
	return State{size, inUse}, err
}

// StartsWith reports whether the draft begins with all the bytes of a version. It
// reports false for a compressed version, whose checksums are of other bytes.
func (d Draft) StartsWith(v block.Version) (bool, error) {
	file, err := d.path.Open(unix.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer file.Close()
	if size, err := d.Size(file); err != nil || size < v.Size || v.Size < d.Missing || v.Uncompressed != 0 {
		return false, err
	}
	var missing checksum.Known
	missing.SetLeading(v.Sums, block.Chunks(d.Missing))
	if err = checksum.Verify(file, v, missing); errors.Is(err, checksum.ErrMismatch) {
		return false, nil
	}
	return err == nil, err
}

// HasZeroPage reports whether any page of the draft, from an offset on, holds only zeros.
// That is how a page reads if a power cut kept the file's size but lost the page.
func (d Draft) HasZeroPage(offset int64) (bool, error) {
	file, err := d.path.Open(unix.O_RDONLY)
	if err != nil {
		return false, err
	}
	defer file.Close()
	size, err := d.Size(file)
	if err != nil {
		return false, err
	}
	rest := bufio.NewReaderSize(io.NewSectionReader(file, offset, size-offset), block.ChunkSize)
	var page, zeros [layout.PageSize]byte
	for offset < size {
		length := min(layout.PageSize-offset%layout.PageSize, size-offset)
		if _, err := io.ReadFull(rest, page[:length]); err != nil {
			return false, err
		}
		if bytes.Equal(page[:length], zeros[:length]) {
			return true, nil
		}
		offset += length
	}
	return false, nil
}
