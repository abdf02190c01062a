package shuffle

import (
	"bytes"
	"io"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// Together these bound the bytes in flight, to Spark's default of 48 MiB.
	maxFetches = 12
	headSize   = 4 << 20
)

// fetched is a partition with its start read ahead.
type fetched struct {
	head bytes.Buffer
	rest io.ReadCloser
	err  error
}

// Gather writes one partition of each of some maps, in their order, fetching
// several at once. It stops at the first failure, which fail describes.
func Gather(to io.Writer, maps int, open func(m int) (io.ReadCloser, error), fail func(m int, err error) error) (err error) {
	var queue []chan *fetched
	for m := 0; len(queue) > 0 || m < maps && err == nil; m++ {
		for next := m + len(queue); next < maps && len(queue) < maxFetches && err == nil; next++ {
			result := make(chan *fetched, 1)
			queue = append(queue, result)
			go func() { result <- fetch(open(next)) }()
		}
		f := <-queue[0]
		queue = queue[1:]
		if err == nil {
			if err = f.writeTo(to); err != nil {
				err = fail(m, err)
			}
		}
		if f.rest != nil {
			f.rest.Close()
		}
	}
	return err
}

func fetch(partition io.ReadCloser, err error) *fetched {
	if err != nil {
		return &fetched{err: err}
	}
	f := &fetched{rest: partition}
	_, f.err = f.head.ReadFrom(io.LimitReader(partition, headSize))
	return f
}

func (f *fetched) writeTo(to io.Writer) error {
	if f.err != nil {
		return f.err
	}
	if n, err := f.head.WriteTo(to); err != nil || n < headSize {
		return err
	}
	return block.CopyChunks(to, f.rest)
}
