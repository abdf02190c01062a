package main

import (
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	filesAhead     = 64
	removalsBehind = 4096
)

// A disk creates and removes backing files in the background, so that no request waits for either.
type disk struct {
	fresh    chan *os.File // empty files
	removals chan func()
}

func startDisk(dir string) disk {
	d := disk{make(chan *os.File, filesAhead), make(chan func(), removalsBehind)}
	go func() {
		for n := 0; ; n++ {
			// os.OpenFile would also try to add the file to the poller.
			path := filepath.Join(dir, strconv.Itoa(n))
			fd, err := unix.Open(path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL, 0o600)
			must(err)
			d.fresh <- os.NewFile(uintptr(fd), path)
		}
	}()
	go func() {
		for remove := range d.removals {
			remove()
		}
	}()
	return d
}
