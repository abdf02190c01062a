package bench

import (
	"bytes"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// ErrWrongBytes is the failure of a comparison.
var ErrWrongBytes = errors.New("the bytes read are not those written")

// RequireContents compares a file with want. It reads in pieces, since a huge block may
// not fit in memory twice.
func RequireContents(path string, want []byte) error {
	return WithFile(path, unix.O_RDONLY, func(fd int) error {
		for got := make([]byte, CallSize); ; want = want[CallSize:] {
			n, err := transfer("read", unix.Read, CallSize, fd, got)
			if err == nil {
				err = RequireSame(path, got[:n], want[:min(CallSize, len(want))])
			}
			if err != nil || n < CallSize {
				return err
			}
		}
	})
}

// RequireSame compares what was read from a file with what was written.
func RequireSame(name string, got, want []byte) error {
	if !bytes.Equal(got, want) {
		return fmt.Errorf("%s: %w", name, ErrWrongBytes)
	}
	return nil
}
