package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// blocks holds a suite's data, and room to read all of it back. Reads are
// compared only after a workload: a pause to compare each would give read-ahead
// time that the clock does not see.
type blocks struct {
	size, count int
	rdd         int
	written     []byte
	received    []byte
}

func newBlocks(size, count int) *blocks {
	b := &blocks{
		size:     size,
		count:    count,
		written:  make([]byte, size*count),
		received: make([]byte, size*count+callSize), // the last read needs room to find the end
	}
	clear(b.received) // or the first contestant would pay for its page faults
	return b
}

// generate gives the blocks the names and the incompressible bytes of an RDD.
func (b *blocks) generate(rdd int) {
	b.rdd = rdd
	var seed [32]byte
	copy(seed[:], fmt.Sprint(rdd, b.size))
	_, _ = rand.NewChaCha8(seed).Read(b.written) // never fails
}

func (b *blocks) name(n int) string { return fmt.Sprintf("rdd_%d_%d", b.rdd, n) }

func (b *blocks) paths(dir string) []string {
	paths := make([]string, b.count)
	for n := range paths {
		paths[n] = filepath.Join(dir, b.name(n))
	}
	return paths
}

// part returns block n's share of written or received.
func (b *blocks) part(all []byte, n int) []byte { return all[n*b.size:][:b.size] }

func (b *blocks) write(n int, path string) error {
	return writeFile(path, b.part(b.written, n))
}

func (b *blocks) read(n int, path string) error {
	got, err := readFile(path, b.received[n*b.size:][:b.size+callSize])
	if err == nil && got != b.size {
		return fmt.Errorf("read %d bytes, want %d", got, b.size)
	}
	return err
}

func (*blocks) remove(_ int, path string) error {
	_, err := uninterrupted("unlink", func() (int, error) { return 0, unix.Unlink(path) })
	return err
}

// verify checks the bytes received, and forgets them so that they cannot pass
// for those of the next workload.
func (b *blocks) verify() error {
	defer clear(b.received)
	for n := range b.count {
		if !bytes.Equal(b.part(b.received, n), b.part(b.written, n)) {
			return fmt.Errorf("%s: the bytes read are not those written", b.name(n))
		}
	}
	return nil
}
