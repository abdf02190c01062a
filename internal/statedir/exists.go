package statedir

import (
	"errors"
	"io/fs"
	"os"
)

// Exists reports whether a path exists. It returns any other failure, so that a failing
// disk is not taken for a missing file.
func Exists(path string) (bool, error) {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
