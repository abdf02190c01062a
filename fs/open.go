package fs

import (
	"context"
	"errors"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node"
)

// maxCreateRaces bounds how often a create loses both ways to other nodes that
// make and remove its name.
const maxCreateRaces = 16

// opening is a request to open.
type opening struct {
	caller fuse.Caller
	access node.Access
}

func openingOf(caller fuse.Caller, flags uint32) opening {
	mode, truncate := flags&syscall.O_ACCMODE, flags&syscall.O_TRUNC != 0
	return opening{caller, node.Access{Read: mode != syscall.O_WRONLY, Write: mode != syscall.O_RDONLY || truncate, Truncate: truncate}}
}

// surelyPermitted reports whether the kernel would allow the open, going only
// by what a request tells of its caller, which leaves out groups.
func (o opening) surelyPermitted(file node.File) bool {
	need := uint32(0)
	if o.access.Read {
		need |= 4
	}
	if o.access.Write {
		need |= 2
	}
	granted := file.Mode >> 3 & file.Mode
	if o.caller.Uid == file.UID {
		granted = file.Mode >> 6
	}
	return file.IsFile() && (o.caller.Uid == 0 || granted&need == need)
}

// Open implements fuse.RawFileSystem.
func (fs *FS) Open(cancel <-chan struct{}, req *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	ctx, o := interruptible(cancel), openingOf(req.Caller, req.Flags)
	fs.mu.Lock()
	in := fs.inodes[req.NodeId]
	key, told := retryKey{req.Pid, in.key}, in.told
	fs.mu.Unlock()

	earlier := fs.takeRetry(key)
	if h := fs.resume(earlier, in, o); h != nil {
		*out = h.reply
		return fuse.OK
	}
	opened, err := fs.node.Open(ctx, in.ino, o.access)
	switch {
	case errors.Is(err, block.ErrNotFound) && earlier == nil:
		return fs.retryByName(ctx, key, in, o)
	case err != nil:
		return fs.status("open", told.Name, err)
	}
	if req.Mode&fuse.OPEN_KILL_SUIDGID != 0 {
		fs.dropPrivileges(ctx, in)
	}
	h := fs.attach(in, opened, o, true)
	if h == nil {
		return fs.retryWith(key, &retry{from: in, handle: fs.attachAnywhere(told, opened, o), file: told})
	}
	if h.IsPut() {
		fs.forgetNameIfOpen(in)
	}
	*out = h.reply
	return fuse.OK
}

// Create implements fuse.RawFileSystem. It never waits for a writer, since the
// kernel holds the directory's lock.
func (fs *FS) Create(cancel <-chan struct{}, req *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	ctx, o, key := interruptible(cancel), openingOf(req.Caller, req.Flags), fs.keyIn(req.NodeId, name)
	fs.takeRetry(retryKey{req.Pid, key}).abandon(fs)
	revocations := fs.revocations.Load()
	file, opened, err := fs.create(ctx, key, req, o)
	if errors.Is(err, errLookAgain) {
		return fuse.Status(syscall.ESTALE)
	} else if err != nil {
		return fs.status("create", name, err)
	}
	h := fs.attachAnywhere(file, opened, o)
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.enterInode(h.inode, key, file, revocations, &out.EntryOut)
	out.OpenOut = h.reply
	return fuse.OK
}

var errLookAgain = errors.New("the kernel must look the name up again")

func (fs *FS) create(ctx context.Context, key catalog.Key, req *fuse.CreateIn, o opening) (file node.File, opened *node.Handle, err error) {
	for range maxCreateRaces {
		file, opened, err = fs.node.Create(ctx, key, syscall.S_IFREG|req.Mode&permissions, ownerOf(req.Caller), o.access)
		if !errors.Is(err, block.ErrExists) || req.Flags&syscall.O_EXCL != 0 {
			return file, opened, err
		}
		// Another node has just made it. The kernel will not check its mode for us.
		if file, err = fs.node.Lookup(ctx, key); err == nil {
			if !o.surelyPermitted(file) || block.IsID(key.Name) {
				break
			}
			opened, err = fs.node.Open(ctx, file.Ino, o.access)
		}
		if !errors.Is(err, block.ErrNotFound) {
			return file, opened, err
		}
	}
	return file, nil, errLookAgain
}

// dropPrivileges clears setuid and setgid, which the kernel leaves to us so
// that it need not ask before every write.
func (fs *FS) dropPrivileges(ctx context.Context, in *inode) {
	if _, told := fs.inode(in.id); told.Privileges() != 0 {
		fs.status("chmod", told.Name, fs.setAttr(ctx, in, catalog.SetAttr{Ino: in.ino, DropPrivileges: true}))
		fs.mu.Lock()
		defer fs.mu.Unlock()
		in.told.Entry = new(*in.told.Entry)
		in.told.Mode &^= in.told.Privileges()
	}
}
