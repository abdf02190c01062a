package catalog

// Entry is the result of a lookup: a name, and the inode that it leads to. The
// catalog replaces an entry and never changes one, so entries can be shared freely.
type Entry struct {
	Dirent
	Inode
}

// WithName returns a copy of the entry, as another of its inode's names has it.
func (e *Entry) WithName(at Key) *Entry {
	return &Entry{Dirent{Parent: at.Dir, Name: at.Name, Ino: e.Ino}, e.Inode}
}

// Weight is roughly how many bytes the entry takes, in memory or in a message.
func (e *Entry) Weight() int {
	const fixed = 256
	weight := fixed + len(e.Name) + len(e.Target) + len(e.Version.Sums) + xattrSize(e.Xattrs)
	if e.Pending != nil {
		weight += len(e.Pending.Version.Sums)
	}
	return weight
}
