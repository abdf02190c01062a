package store

import (
	"errors"
	"maps"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	maxSummers      = 8
	chunksPerSummer = 4 // the least work that is worth another thread
)

// knownSums remembers the checksums of a draft's whole, unchanged chunks, so
// that sealing costs what was written and not the size of the block.
type knownSums map[int]block.Sum

func leadingSums(sums block.Sums, chunks int) knownSums {
	known := make(knownSums, chunks)
	for chunk := range chunks {
		known[chunk] = sums.At(chunk)
	}
	return known
}

// forget drops the checksums of the chunks that overlap [from, to).
func (k knownSums) forget(from, to int64) {
	for chunk := int(from / block.ChunkSize); chunk < block.Chunks(to); chunk++ {
		delete(k, chunk)
	}
}

// sumFile returns the checksums of a file's first size bytes.
func sumFile(file *os.File, size int64, known knownSums) (block.Sums, error) {
	sums := block.MakeSums(size)
	var next atomic.Int64
	work := func() error {
		buffer := block.NewBuffer()
		defer buffer.Free()
		for chunk := int(next.Add(1) - 1); chunk < sums.Len(); chunk = int(next.Add(1) - 1) {
			sum, ok := known[chunk]
			if !ok {
				var err error
				if sum, err = sumChunk(file, size, chunk, buffer); err != nil {
					return err
				}
			}
			sums.Set(chunk, sum)
		}
		return nil
	}
	errs := make([]error, max(min(runtime.NumCPU(), maxSummers, (sums.Len()-len(known))/chunksPerSummer), 1))
	var helpers sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		helpers.Go(func() { errs[i] = work() })
	}
	errs[0] = work()
	helpers.Wait()
	return sums, errors.Join(errs...)
}

func sumChunk(file *os.File, size int64, chunk int, buffer *block.Buffer) (block.Sum, error) {
	offset, length := block.ChunkSpan(size, chunk)
	if length == block.ChunkSize && nextData(file, offset, size) >= offset+block.ChunkSize {
		return block.HoleSum(), nil
	}
	_, err := file.ReadAt(buffer[:length], offset)
	return block.SumOf(buffer[:length]), err
}

// nextData returns the first offset from this one that is not in a hole.
func nextData(file *os.File, offset, size int64) int64 {
	data, err := unix.Seek(int(file.Fd()), offset, unix.SEEK_DATA)
	switch {
	case errors.Is(err, unix.ENXIO):
		return size
	case err != nil:
		return offset
	}
	return min(data, size)
}

// TrustSums takes the checksums of the draft's first chunks on trust, for a caller
// who keeps those bytes elsewhere. It must write them before it seals the draft.
func (d *Writer) TrustSums(sums block.Sums, chunks int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	maps.Copy(d.known, leadingSums(sums, chunks))
}

// Sum returns the draft's size and checksums as they are now.
func (d *Writer) Sum() (int64, block.Sums, error) {
	d.mu.RLock()
	defer d.mu.RUnlock()
	st, err := d.stat()
	if err != nil {
		return 0, nil, err
	}
	if st.Size > block.MaxSize {
		return 0, nil, errTooLarge
	}
	known := d.known
	if d.lent {
		known = nil
	}
	sums, err := sumFile(d.file, st.Size, known)
	return st.Size, sums, err
}
