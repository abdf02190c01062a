package checksum

import (
	"os"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volume"
)

const (
	// MaxBatchLength bounds the files that a Batch reads together.
	MaxBatchLength = 64
	// usualSector is a multiple of nearly every disk's sector. Where it is not, a Batch passes no file.
	usualSector = 4 << 10
)

// Batch checks many files of one chunk, reading the medium as Direct does. It gives the kernel
// all of their reads in one call, so that those of neighbouring files merge into one request to the disk.
type Batch struct {
	aio    aioContext
	buffer []byte // only the pages that are used take memory
}

// NewBatch fails where the kernel does not allow asynchronous reads.
func NewBatch() (*Batch, error) {
	buffer, err := alignedBuffer(MaxBatchLength * block.ChunkSize)
	if err != nil {
		return nil, err
	}
	aio, err := newAIOContext(MaxBatchLength)
	if err != nil {
		volume.Unmap(buffer)
		return nil, err
	}
	return &Batch{aio, buffer}, nil
}

// Check reports which of some files have been read in full, and match their versions. It does not
// say what is wrong with the others: Direct does. There must be at least one, and each version must
// have one chunk. After an error, only Close may be called.
func (b *Batch) Check(files []*os.File, versions []block.Version) (passed []bool, _ error) {
	reads, rest := make([]aioRead, len(files)), b.buffer
	for i, file := range files {
		bypassCache(file)
		length := (versions[i].Size + usualSector - 1) / usualSector * usualSector
		reads[i], rest = aioRead{file: file, buffer: rest[:length]}, rest[length:]
	}
	if err := b.aio.readAll(reads); err != nil {
		return nil, err
	}
	passed = make([]bool, len(files))
	for i, v := range versions {
		passed[i] = reads[i].got >= v.Size && block.SumOf(reads[i].buffer[:v.Size]) == v.Sums.At(0)
	}
	return passed, nil
}

// Close frees the batch's buffer, and its queue in the kernel.
func (b *Batch) Close() {
	b.aio.close()
	volume.Unmap(b.buffer)
}
