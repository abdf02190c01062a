package statedir

import (
	"errors"
	"io/fs"
	"os"
)

// Exists keeps a disk's failure to answer from passing for a yes or a no.
func Exists(path string) (bool, error) {
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}
