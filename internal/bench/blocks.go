// Package bench writes, reads, checks and removes blocks against a clock, for
// `blockfs bench` and for the comparison with other filesystems.
package bench

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Blocks holds all of a workload's data in one buffer, which is written from and
// read into, so that the largest block is in memory only once. The right bytes
// are a key stream: incompressible, and quick to make again.
//
// Reads are compared only after a workload: a pause to compare each would give
// read-ahead time that the clock does not see.
type Blocks struct {
	All   []byte
	Parts [][]byte // of All, one for each block
	Round int      // each round has different names and bytes
	// OwnRDDs puts each block in an RDD of its own, since blocks of one RDD never evict
	// each other.
	OwnRDDs bool
}

// NewBlocks makes room for blocks of these sizes.
func NewBlocks(sizes []int) (*Blocks, error) {
	total := 0
	for _, size := range sizes {
		total += size
	}
	all, err := TouchedMemory(max(total, 1))
	if err != nil {
		return nil, err
	}
	b := &Blocks{All: all}
	for _, size := range sizes {
		b.Parts, all = append(b.Parts, all[:size:size]), all[size:]
	}
	return b, nil
}

// Free releases the blocks' memory.
func (b *Blocks) Free() { _ = unix.Munmap(b.All) } // it is a mapping

// Name is a block's file name.
func (b *Blocks) Name(n int) string {
	if b.OwnRDDs {
		return fmt.Sprintf("rdd_%d_%d", n, b.Round)
	}
	return fmt.Sprintf("rdd_%d_%d", b.Round, n)
}

func (b *Blocks) keyStream() cipher.Stream {
	key := sha256.Sum256(fmt.Append(nil, b.Round, len(b.All)))
	block, _ := aes.NewCipher(key[:16]) // the size is right
	return cipher.NewCTR(block, key[16:])
}

// Generate gives every block its right bytes.
func (b *Blocks) Generate() {
	clear(b.All)
	b.keyStream().XORKeyStream(b.All, b.All)
}

// Verify checks that every block has its right bytes.
func (b *Blocks) Verify() error {
	stream, zeros, got := b.keyStream(), make([]byte, 64<<10), make([]byte, 64<<10)
	for n, part := range b.Parts {
		for len(part) > 0 {
			size := min(len(part), len(zeros))
			stream.XORKeyStream(got, part[:size])
			if !bytes.Equal(got[:size], zeros[:size]) {
				return fmt.Errorf("%s: %w", b.Name(n), ErrWrongBytes)
			}
			part = part[size:]
		}
	}
	return nil
}

// TouchedMemory returns a mapping whose page faults have all been taken.
func TouchedMemory(bytes int) ([]byte, error) {
	memory, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only makes the loop faster
	for i := 0; i < bytes; i += os.Getpagesize() {
		memory[i] = 1
	}
	return memory, nil
}
