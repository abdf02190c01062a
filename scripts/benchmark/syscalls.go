package main

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

const (
	mib      = 1 << 20
	callSize = mib // the most that one read or write asks for
)

func writeFile(path string, data []byte) error { return writeWith(unix.O_TRUNC, path, data) }

func writeWith(flag int, path string, data []byte) error {
	return withFile(path, unix.O_WRONLY|unix.O_CREAT|flag, func(fd int) error {
		n, err := transfer("write", unix.Write, fd, data)
		if err == nil && n < len(data) {
			return io.ErrShortWrite
		}
		return err
	})
}

// readFile reads until the file ends or buf is full.
func readFile(path string, buf []byte) (n int, err error) {
	err = withFile(path, unix.O_RDONLY, func(fd int) error {
		n, err = transfer("read", unix.Read, fd, buf)
		return err
	})
	return n, err
}

// withFile avoids os.File, whose own system calls would add FUSE requests.
func withFile(path string, flags int, use func(fd int) error) error {
	fd, err := uninterrupted("open", func() (int, error) { return unix.Open(path, flags, 0o644) })
	if err != nil {
		return err
	}
	err = use(fd)
	// Linux frees the descriptor even on EINTR, so close is never retried.
	return errors.Join(err, os.NewSyscallError("close", unix.Close(fd)))
}

// transfer repeats a read or write until it has covered buf or moves nothing.
func transfer(name string, call func(int, []byte) (int, error), fd int, buf []byte) (int, error) {
	done := 0
	for done < len(buf) {
		next := buf[done:min(done+callSize, len(buf))]
		n, err := uninterrupted(name, func() (int, error) { return call(fd, next) })
		if err != nil || n == 0 {
			return done, err
		}
		done += n
	}
	return done, nil
}

// uninterrupted repeats a system call that a signal, such as the Go runtime's
// SIGURG, has cut short.
func uninterrupted(name string, call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EINTR) {
			return n, os.NewSyscallError(name, err)
		}
	}
}
