//go:build mount

package mount

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/cluster"
	"github.com/blockfs/blockfs/test/harness"
	"github.com/blockfs/blockfs/test/history"
)

// client works on a few names through one mount, and records what it sees. The first name is never
// removed or renamed away, so once it exists it must always exist. An errno that the specification
// does not allow fails the test.
type client struct {
	*random
	id     int
	node   *cluster.Node
	names  []string
	record *record
	puts   int
	// draft keeps a node's other clients out while one rewrites an ordinary file, since they would
	// share its draft, as on a local disk. Other nodes see only published versions.
	draft *sync.RWMutex
}

func (c *client) run(actions int, withLinks bool) error {
	choices := []func() error{c.get, c.get, c.get, c.put, c.put, c.replace, c.rename, c.remove}
	if withLinks {
		choices = []func() error{c.get, c.get, c.put, c.replace, c.renameLinked, c.remove, c.remove, c.link, c.link, c.link, c.count, c.count}
	}
	for range actions {
		if err := pick(c.random, choices...)(); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) path(name int) string { return c.node.Path(c.names[name]) }

func (c *client) movableName() int { return 1 + c.IntN(len(c.names)-1) }

func (c *client) open(path string, flags int) (file *os.File, id fileID, span history.Span, err error) {
	span, err = history.Timed(c.id, func() (err error) {
		file, err = os.OpenFile(path, flags, 0o644)
		return err
	})
	if err != nil {
		return nil, noFile, span, err
	}
	var st unix.Stat_t
	if err := statOpen(file, &st); err != nil {
		return nil, noFile, span, errors.Join(err, file.Close())
	}
	return file, fileID(st.Ino), span, nil
}

func (c *client) get() error {
	c.draft.RLock()
	defer c.draft.RUnlock()
	name := c.IntN(len(c.names))
	file, id, span, err := c.open(c.path(name), os.O_RDONLY)
	c.record.onNames(span, resolved{name, id})
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	data, err := io.ReadAll(file)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	if !isBlockID(c.names[name]) { // the reader may have followed the file since the open
		span.Return = time.Now()
	}
	version, whole, err := history.Identify(data)
	if !whole && (err == nil || version == emptyVersion) && !isBlockID(c.names[name]) { // only a file that has no whole version yet may show a part
		c.record.onFile(id, span, observed(emptyVersion))
		return nil
	}
	if err != nil || !whole || version == emptyVersion && isBlockID(c.names[name]) {
		return fmt.Errorf("%s: torn read of version %v: %v", file.Name(), version, content(data))
	}
	c.record.onFile(id, span, observed(version))
	return nil
}

func (c *client) put() error {
	name := c.IntN(len(c.names))
	if !isBlockID(c.names[name]) {
		c.draft.Lock()
		defer c.draft.Unlock()
	}
	file, id, span, err := c.open(c.path(name), os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	c.record.onNames(span, created{name, id})
	return c.publish(file, id)
}

// publish writes a new value and closes the file. It makes two writes, so that a reader could see
// half of the value if the put were not atomic.
func (c *client) publish(file *os.File, id fileID) error {
	c.puts++
	size := c.IntN(20_000)
	if c.percent(2) {
		size += chunkSize
	}
	version := history.NewValue(c.puts*100+c.id, size)
	value := version.Bytes()
	_, first := file.Write(value[:len(value)/2])
	began := time.Now()
	_, second := file.Write(value[len(value)/2:])
	span, err := history.Timed(c.id, file.Close)
	if !isBlockID(filepath.Base(file.Name())) {
		c.record.onFile(id, history.Span{Client: c.id, Call: began, Return: span.Return}, grew(version))
	}
	c.record.onFile(id, span, published(version))
	return errors.Join(first, second, err)
}

func (c *client) replace() error {
	name, temp := c.IntN(len(c.names)), c.node.Path(fmt.Sprint("temp", c.id))
	file, id, _, err := c.open(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return err
	}
	if err := c.publish(file, id); err != nil {
		return err
	}
	span, err := history.Timed(c.id, func() error { return rename(temp, c.path(name), 0) })
	c.record.onNames(span, replaced{name, id})
	return err
}

func (c *client) rename() error {
	from, flags := c.movableName(), pick[uint](c.random, 0, 0, unix.RENAME_NOREPLACE)
	to := (from + 1 + c.IntN(len(c.names)-1)) % len(c.names)
	span, err := history.Timed(c.id, func() error { return rename(c.path(from), c.path(to), flags) })
	errno, _ := errors.AsType[unix.Errno](err)
	c.record.onNames(span, renamed{from, to, flags != 0, errno})
	if errno == unix.ENOENT || errno == unix.EEXIST {
		return nil
	}
	return err
}

// renameLinked keeps clear of its node's drafts. All the names of one lead to the same kernel inode, so
// the kernel would take a rename that another node has just made for one between hard links.
func (c *client) renameLinked() error {
	c.draft.RLock()
	defer c.draft.RUnlock()
	return c.rename()
}

// withFile resolves a name, and calls use if that finds a file. It does not open the file.
func (c *client) withFile(use func(*os.File, resolved, history.Span) error) error {
	name := c.IntN(len(c.names))
	file, id, span, err := c.open(c.path(name), unix.O_PATH)
	c.record.onNames(span, resolved{name, id})
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return err
	}
	return errors.Join(use(file, resolved{name, id}, span), file.Close())
}

// link goes through a descriptor, so that the record can say which file was linked.
func (c *client) link() error {
	return c.withFile(func(file *os.File, from resolved, lookup history.Span) error {
		to := c.movableName()
		span, err := history.Timed(c.id, func() error {
			return harness.RetryEINTR(func() error {
				return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", file.Fd()), unix.AT_FDCWD, c.path(to), unix.AT_SYMLINK_FOLLOW)
			})
		})
		errno, _ := errors.AsType[unix.Errno](err)
		if errno == unix.ENOENT {
			span.Call = lookup.Call
		}
		c.record.onNames(span, linked{from, to, errno})
		if errno == unix.ENOENT || errno == unix.EEXIST {
			return nil
		}
		return os.NewSyscallError("link", err)
	})
}

func (c *client) count() error {
	return c.withFile(func(file *os.File, found resolved, _ history.Span) error {
		var st unix.Stat_t
		span, err := history.Timed(c.id, func() error { return statOpen(file, &st) })
		c.record.onNames(span, counted{found.file, int(st.Nlink)})
		return err
	})
}

func (c *client) remove() error {
	name := c.movableName()
	span, err := history.Timed(c.id, func() error {
		return harness.RetryEINTR(func() error { return unix.Unlink(c.path(name)) })
	})
	c.record.onNames(span, removed{name, err == nil})
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return os.NewSyscallError("unlink", err)
}

// rename is the system call alone: os.Rename stats its target first.
func rename(from, to string, flags uint) error {
	return os.NewSyscallError("rename", harness.RetryEINTR(func() error { return unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, flags) }))
}

func statOpen(file *os.File, st *unix.Stat_t) error {
	return os.NewSyscallError("fstat", harness.RetryEINTR(func() error { return unix.Fstat(int(file.Fd()), st) }))
}
