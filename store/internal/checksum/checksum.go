// Package checksum computes and checks the checksums of the chunks of an open file.
// It reads no holes, and keeps no state of its own.
package checksum

import (
	"bytes"
	"errors"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volume"
)

const (
	maxWorkers      = 8
	chunksPerWorker = 4 // the least work that is worth another thread
)

// The ways in which a file can have the wrong bytes.
var (
	ErrMismatch = errors.New("its bytes do not match their checksums")
	ErrShort    = errors.New("its file is too short")
)

// Known remembers the checksums of whole chunks that have not changed, so that summing a
// draft costs what was written and not the size of the block. The zero value is empty.
type Known struct {
	byChunk map[int]block.Sum
}

// Set records the checksum of a whole chunk.
func (k *Known) Set(chunk int, sum block.Sum) {
	if k.byChunk == nil {
		k.byChunk = map[int]block.Sum{}
	}
	k.byChunk[chunk] = sum
}

// SetLeading records the first chunks of sums.
func (k *Known) SetLeading(sums block.Sums, chunks int) {
	if k.byChunk == nil && chunks > 0 {
		k.byChunk = make(map[int]block.Sum, chunks)
	}
	for chunk := range chunks {
		k.byChunk[chunk] = sums.At(chunk)
	}
}

// Forget drops the checksums of the chunks that overlap [from, to).
func (k *Known) Forget(from, to int64) {
	for chunk := int(from / block.ChunkSize); chunk < block.Chunks(to); chunk++ {
		delete(k.byChunk, chunk)
	}
}

// File returns the checksums of a file's first size bytes. It reads only the chunks that are not known.
func File(file *os.File, size int64, known Known) (block.Sums, error) {
	sums := block.MakeSums(size)
	var next atomic.Int64
	work := func() error {
		buffer := block.NewBuffer()
		defer buffer.Free()
		for chunk := int(next.Add(1) - 1); chunk < sums.Len(); chunk = int(next.Add(1) - 1) {
			sum, ok := known.byChunk[chunk]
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
	errs := make([]error, max(min(runtime.NumCPU(), maxWorkers, (sums.Len()-len(known.byChunk))/chunksPerWorker), 1))
	var others sync.WaitGroup
	for i := 1; i < len(errs); i++ {
		others.Go(func() { errs[i] = work() })
	}
	errs[0] = work()
	others.Wait()
	return sums, errors.Join(errs...)
}

func sumChunk(file *os.File, size int64, chunk int, buffer *block.Buffer) (block.Sum, error) {
	if isHole(file, size, chunk) {
		return block.HoleSum(), nil
	}
	offset, length := block.ChunkSpan(size, chunk)
	_, err := file.ReadAt(buffer[:length], offset)
	return block.SumOf(buffer[:length]), err
}

// isHole reports whether a chunk is a whole one, with no data in it.
func isHole(file *os.File, size int64, chunk int) bool {
	offset, length := block.ChunkSpan(size, chunk)
	return length == block.ChunkSize && volume.NextData(file, offset, size) >= offset+block.ChunkSize
}

// Verify fails with ErrMismatch, or with the error of a read, unless a file starts with the bytes of a version.
func Verify(file *os.File, v block.Version, known Known) error {
	sums, err := File(file, v.Size, known)
	if err == nil && !bytes.Equal(sums, v.Sums) {
		return ErrMismatch
	}
	return err
}
