package bench

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Pass does one thing to each of some blocks in a directory. Its methods return the
// seconds that Clock measured.
type Pass struct {
	Blocks *Blocks
	Dir    string
	Clock  func(work func() error) (seconds float64, err error)
	// Before, unless nil, is called before each block. An error ends the pass.
	Before func(n int) error
}

// Each times one call for every block, in order.
func (p Pass) Each(call func(path string, data []byte) error) (float64, error) {
	paths := make([]string, len(p.Blocks.Parts))
	for n := range paths {
		paths[n] = filepath.Join(p.Dir, p.Blocks.Name(n))
	}
	return p.Clock(func() error {
		for n, path := range paths {
			if p.Before != nil {
				if err := p.Before(n); err != nil {
					return err
				}
			}
			if err := call(path, p.Blocks.Parts[n]); err != nil {
				return fmt.Errorf("%s: %w", p.Blocks.Name(n), err)
			}
		}
		return nil
	})
}

// Write puts the blocks, with perCall bytes in each write.
func (p Pass) Write(perCall int) (float64, error) {
	p.Blocks.Generate()
	return p.Each(func(path string, data []byte) error { return WriteWith(unix.O_TRUNC, perCall, path, data) })
}

// Read gets the blocks with fill, and checks their bytes after the clock has stopped.
func (p Pass) Read(fill func(path string, buf []byte) error) (float64, error) {
	clear(p.Blocks.All) // or the last pass's bytes could pass for this one's
	seconds, err := p.Each(fill)
	if err != nil {
		return 0, err
	}
	return seconds, p.Blocks.Verify()
}

// Remove unlinks the blocks.
func (p Pass) Remove() (float64, error) {
	return p.Each(func(path string, _ []byte) error { return unlink(path) })
}
