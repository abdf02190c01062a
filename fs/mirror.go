package fs

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master"
	"github.com/blockfs/blockfs/master/catalog"
)

// Attributes can be taken back from the kernel at once. A name needs its
// directory's lock, which a request may hold while it waits for another node
// that is stuck the same way. So a name is kept only briefly, a wait for it ends
// when it would have expired anyway, and a directory where that happens keeps
// no names for a while.
const (
	keepTerm = 500 * time.Millisecond
	// leaseMargin allows for the kernel starting a term later than we do.
	leaseMargin = 250 * time.Millisecond
	// A name that takes contendedAfter to forget marks its directory for contendedTerm.
	contendedAfter = 20 * time.Millisecond
	contendedTerm  = time.Minute
)

// name notes that a key led the kernel to an inode, and returns how long it may
// keep that name. An open file's name is not kept: it must lead to another inode
// as soon as the content changes. It needs fs.mu.
func (fs *FS) name(in *inode, key catalog.Key, term time.Duration) time.Duration {
	if in.key != key {
		fs.unname(in, in.key)
		in.key = key
	}
	dir, now := fs.dirInode(key.Dir), time.Now()
	if term == 0 || dir == nil || now.Before(dir.contendedUntil) || fs.isOpen(in.ino) {
		return 0
	}
	fs.keepName(in, dir, now.Add(term+leaseMargin))
	return term
}

func (fs *FS) keepName(in, dir *inode, until time.Time) {
	fs.named[in.key] = in
	for _, latest := range []*time.Time{&in.nameUntil, &dir.namesUntil, &fs.namesUntil} {
		if until.After(*latest) {
			*latest = until
		}
	}
}

func (fs *FS) unname(in *inode, key catalog.Key) {
	if fs.named[key] == in {
		delete(fs.named, key)
	}
}

func (fs *FS) dirInode(dir block.Ino) *inode {
	if inodes := fs.byIno[dir]; len(inodes) > 0 {
		return inodes[0]
	}
	return nil
}

func (fs *FS) isOpen(file block.Ino) bool {
	for _, in := range fs.byIno[file] {
		if in.binding() != nil {
			return true
		}
	}
	return false
}

// ForgetAttributes implements master.Mirror.
func (fs *FS) ForgetAttributes(ino block.Ino) {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	fs.revocations.Add(1)
	for _, in := range fs.byIno[ino] {
		fs.expireAttr(in)
	}
}

// expireAttr needs fs.mu.
func (fs *FS) expireAttr(in *inode) {
	if time.Since(in.attrUntil) < leaseMargin {
		const attributesOnly = -1
		fs.server.InodeNotify(in.id, attributesOnly, 0)
	}
	in.attrUntil = time.Time{}
}

// NamesUntil implements master.Mirror.
func (fs *FS) NamesUntil(dir block.Ino) time.Time {
	fs.mu.Lock()
	defer fs.mu.Unlock()
	if dir == master.AnyDir {
		return fs.namesUntil
	}
	if in := fs.dirInode(dir); in != nil {
		return in.namesUntil
	}
	return time.Time{}
}

// ForgetName implements master.Mirror.
func (fs *FS) ForgetName(key catalog.Key) {
	fs.mu.Lock()
	in, dir := fs.named[key], fs.dirInode(key.Dir)
	var until time.Time
	if in != nil && dir != nil {
		until = in.nameUntil
	}
	fs.mu.Unlock()
	began := time.Now()
	if !until.After(began) {
		return
	}

	forgotten := make(chan struct{})
	go func() {
		defer close(forgotten)
		fs.server.EntryNotify(dir.id, key.Name)
	}()
	select {
	case <-forgotten:
	case <-time.After(until.Sub(began)):
	}

	fs.mu.Lock()
	defer fs.mu.Unlock()
	if in.nameUntil.Equal(until) {
		fs.unname(in, key)
	}
	if time.Since(began) > contendedAfter {
		dir.contendedUntil = time.Now().Add(contendedTerm)
	}
}

// forgetNameIfOpen comes before this node changes a file behind an open inode.
func (fs *FS) forgetNameIfOpen(in *inode) {
	fs.mu.Lock()
	key, open := in.key, in.binding() != nil
	fs.mu.Unlock()
	if open {
		fs.ForgetName(key)
	}
}

// renamed follows a name that the kernel is about to move, term and all.
func (fs *FS) renamed(rename catalog.Rename) {
	fs.mu.Lock()
	moved, swapped := fs.named[rename.From], fs.named[rename.To]
	delete(fs.named, rename.From)
	delete(fs.named, rename.To)
	fs.mu.Unlock()
	fs.moveName(moved, rename.To)
	if rename.Exchange {
		fs.moveName(swapped, rename.From)
	}
}

func (fs *FS) moveName(in *inode, to catalog.Key) {
	if in == nil {
		return
	}
	fs.mu.Lock()
	in.key = to
	until := in.nameUntil
	fs.keepName(in, fs.dirInode(to.Dir), until)
	fs.mu.Unlock()
	// With no lease on the new name, nobody will say when it changes.
	if time.Until(until) > 0 && !fs.node.Leases(to, in.ino) {
		time.Sleep(time.Until(until))
	}
}
