package bench

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// CallSize is the most that one read or write asks for.
const CallSize = 1 << 20

// WriteFile replaces a file.
func WriteFile(path string, data []byte) error { return WriteWith(unix.O_TRUNC, CallSize, path, data) }

// WriteWith opens a file with an extra flag, and writes perCall bytes in each call.
func WriteWith(flag, perCall int, path string, data []byte) error {
	return WithFile(path, unix.O_WRONLY|unix.O_CREAT|flag, func(fd int) error {
		n, err := transfer("write", unix.Write, perCall, fd, data)
		if err == nil && n < len(data) {
			return io.ErrShortWrite
		}
		return err
	})
}

// ReadFile fills buf from a file that must be just as long. Like cat, it reads
// once more to find the end.
func ReadFile(path string, buf []byte) error {
	return WithFile(path, unix.O_RDONLY, func(fd int) error {
		n, err := transfer("read", unix.Read, CallSize, fd, buf)
		if err != nil {
			return err
		}
		var beyond [1]byte
		extra, err := transfer("read", unix.Read, CallSize, fd, beyond[:])
		if err == nil && (n < len(buf) || extra > 0) {
			return fmt.Errorf("read %d bytes, want %d", n+extra, len(buf))
		}
		return err
	})
}

// ReadAt fills buf from an offset.
func ReadAt(fd int, buf []byte, offset int) error {
	n, err := retryOnEINTR("pread", func() (int, error) { return unix.Pread(fd, buf, int64(offset)) })
	if err == nil && n < len(buf) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// ReadMapped fills buf from a mapping of a file.
func ReadMapped(path string, buf []byte) error {
	return WithFile(path, unix.O_RDONLY, func(fd int) error {
		mapped, err := unix.Mmap(fd, 0, len(buf), unix.PROT_READ, unix.MAP_SHARED)
		if err != nil {
			return os.NewSyscallError("mmap", err)
		}
		copy(buf, mapped)
		return os.NewSyscallError("munmap", unix.Munmap(mapped))
	})
}

func unlink(path string) error {
	_, err := retryOnEINTR("unlink", func() (int, error) { return 0, unix.Unlink(path) })
	return err
}

// LevelAttribute holds a storage level.
const LevelAttribute = "user.blockfs.level"

// SetLevel sets a directory's storage level.
func SetLevel(dir, level string) error {
	return os.NewSyscallError("setxattr", unix.Setxattr(dir, LevelAttribute, []byte(level), 0))
}

// WithFile opens a file, calls use, and closes it. It avoids os.File, whose own system
// calls would add FUSE requests.
func WithFile(path string, flags int, use func(fd int) error) error {
	fd, err := retryOnEINTR("open", func() (int, error) { return unix.Open(path, flags, 0o644) })
	if err != nil {
		return err
	}
	err = use(fd)
	// Linux frees the descriptor even on EINTR, so close is never retried.
	return errors.Join(err, os.NewSyscallError("close", unix.Close(fd)))
}

// transfer repeats a read or write until it has covered buf or moves nothing.
func transfer(name string, call func(int, []byte) (int, error), perCall, fd int, buf []byte) (int, error) {
	done := 0
	for done < len(buf) {
		next := buf[done:min(done+perCall, len(buf))]
		n, err := retryOnEINTR(name, func() (int, error) { return call(fd, next) })
		if err != nil || n == 0 {
			return done, err
		}
		done += n
	}
	return done, nil
}

// retryOnEINTR repeats a system call that a signal, such as the Go runtime's
// SIGURG, has cut short.
func retryOnEINTR(name string, call func() (int, error)) (int, error) {
	for {
		n, err := call()
		if !errors.Is(err, unix.EINTR) {
			return n, os.NewSyscallError(name, err)
		}
	}
}
