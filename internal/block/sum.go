package block

import (
	"encoding/binary"
	"sync"

	"github.com/zeebo/xxh3"
)

// Sum is a chunk's XXH3-64. Sums also tell which chunks have changed, so a CRC would not
// do: a page that ends in its own CRC has the same CRC whatever it holds.
type Sum uint64

// SumOf returns the checksum of a chunk.
func SumOf(chunk []byte) Sum { return Sum(xxh3.Hash(chunk)) }

// HoleSum returns the checksum of a whole chunk of zeros.
var HoleSum = sync.OnceValue(func() Sum { return SumOf(make([]byte, ChunkSize)) })

const sumSize = 8

// Sums holds the checksum of each chunk of a block, little-endian.
type Sums []byte

// MakeSums returns room for the checksums of size bytes.
func MakeSums(size int64) Sums { return make(Sums, Chunks(size)*sumSize) }

// Len is the number of checksums.
func (s Sums) Len() int { return len(s) / sumSize }

// At returns the checksum of a chunk.
func (s Sums) At(chunk int) Sum { return Sum(binary.LittleEndian.Uint64(s[chunk*sumSize:])) }

// Set records the checksum of a chunk.
func (s Sums) Set(chunk int, sum Sum) { binary.LittleEndian.PutUint64(s[chunk*sumSize:], uint64(sum)) }
