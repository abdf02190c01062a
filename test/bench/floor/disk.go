package main

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// A disk makes backing files. It can make one ahead, while its user would otherwise be waiting.
type disk struct {
	dir   string
	made  int
	ready *os.File
}

func (d *disk) prepare() {
	if d.ready != nil {
		return
	}
	d.made++
	path := filepath.Join(d.dir, strconv.Itoa(d.made))
	// os.OpenFile would also try to add the file to the poller.
	d.ready = os.NewFile(uintptr(must(unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o600))), path)
}

// take returns an empty file.
func (d *disk) take() *os.File {
	d.prepare()
	file := d.ready
	d.ready = nil
	return file
}
