package store

import (
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

// A draft that must outlive its node has a second name in keptDir, which says
// whose draft it is. The name has the fields of a Provenance, and then what its
// bytes survive. Disk format 2 had only the first two fields, for synced drafts.
const (
	keptDir    = "kept"
	keptLayout = keptDir + "/%016x-%016x-%016x-%x-%s"
	// The name of a draft that is only a prefix of its file starts with its size.
	prefixLayout = keptDir + "/first-%x-"
	// A draft that has neither of these tags is whole only in the boot whose tag it has.
	syncedTag, mappedTag = "synced", "mapped"
)

// bootTag is empty, and so matches no name, if the kernel does not show its boot id.
var bootTag = sync.OnceValue(func() string {
	id, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%08x", uint32(xxh3.Hash(id)))
})

// Provenance says which file a draft belongs to, and what it started from.
type Provenance struct {
	File    block.Ino
	Base    block.VersionID // identifies the bytes that the draft is to replace
	Version block.VersionID // the id that it will be published under
	Missing int64           // leading bytes that only the base has
	// Mapped marks a draft that a program can sync through a mapping, unseen.
	Mapped bool
}

func (p Provenance) name(synced bool) string {
	tag := bootTag()
	if synced {
		tag = syncedTag
	} else if p.Mapped {
		tag = mappedTag
	}
	return fmt.Sprintf(keptLayout, uint64(p.File), uint64(p.Base), uint64(p.Version), p.Missing, tag)
}

func isSyncedName(name string) bool { return strings.HasSuffix(name, syncedTag) }

// LinkForRecovery makes a draft on disk outlive a stop or crash of its node, until it is
// closed. It is called again whenever the draft's provenance changes.
func (d *Writer) LinkForRecovery(p Provenance) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.rename(p.name(d.kept != nil && isSyncedName(d.kept.name)))
}

// SyncForRecovery is LinkForRecovery, but the draft's bytes so far also survive a power cut. It
// reports false for a draft in memory.
func (d *Writer) SyncForRecovery(p Provenance) (bool, error) {
	d.mu.RLock()
	kept, name := d.kept != nil && d.kept.name == d.withSize(p.name(true)), p.name(true)
	// The bytes are synced under the shared lock, so that the draft can be read meanwhile.
	err := d.store.sync(d.blob, func() error { return d.at.wrap("sync", unix.Fdatasync(int(d.file.Fd()))) })
	d.mu.RUnlock()
	if kept || err != nil {
		return kept, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	err = d.rename(name)
	return d.kept != nil, err
}

// rename gives the draft's second name to it, or changes that. It needs d.mu.
func (d *Writer) rename(name string) error {
	switch name = d.withSize(name); {
	case d.at.vol.tier != block.Disk || d.kept != nil && d.kept.name == name:
		return nil
	case d.kept == nil:
		return d.keepAs(name)
	}
	return d.becomeKept(name, d.kept.renameTo)
}

func (d *Writer) keepAs(name string) error {
	name = d.withSize(name)
	if isSyncedName(name) { // the bytes come first, since the name vouches for them
		if err := d.store.sync(d.blob, d.file.Sync); err != nil {
			return err
		}
	}
	return d.becomeKept(name, func(kept place) error {
		if err := d.at.linkTo(kept); !errors.Is(err, unix.EEXIST) {
			return err
		}
		// The draft is moving, and its old file has the name.
		_, link := d.store.tempPlace(d.at.vol, d.spec.Version)
		if err := d.at.linkTo(link); err != nil {
			return err
		}
		return errors.Join(link.renameTo(kept), link.remove())
	})
}

func (d *Writer) becomeKept(name string, appear func(place) error) error {
	kept := place{d.at.vol, name}
	if err := appear(kept); err != nil {
		return err
	}
	if d.kept = &kept; !isSyncedName(name) {
		return nil
	}
	err := kept.sync()
	if err != nil { // the next SyncForRecovery would sync only the bytes
		d.store.mu.Lock()
		defer d.store.mu.Unlock()
		d.blob.failedToSync(err)
	}
	return err
}

// RemoveRecoveryLink undoes LinkForRecovery, for a draft whose file has been removed.
func (d *Writer) RemoveRecoveryLink() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kept != nil {
		d.store.warnIf(d.kept.remove())
		d.kept = nil
	}
}

// KeepAfterClose leaves a kept draft for KeptDraft to list, even once it is closed.
// It reports false for a draft that is not kept.
func (d *Writer) KeepAfterClose() (KeptDraft, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.kept == nil {
		return KeptDraft{}, false
	}
	k, _ := parseKept(*d.kept)
	d.kept, d.outlives = nil, true
	d.store.mu.Lock()
	defer d.store.mu.Unlock()
	k.at.vol.kept = append(k.at.vol.kept, k)
	return k, true
}

func parseKept(file place) (k KeptDraft, ok bool) {
	if !strings.HasPrefix(file.name, keptDir) { // scanning is slow
		return k, false
	}
	var tag, name string
	name, k.prefix, k.isPrefix = cutSize(file.name)
	fields, err := fmt.Sscanf(name, keptLayout, &k.File, &k.Base, &k.Version, &k.Missing, &tag)
	const inFormat2, withoutTag = 2, 4
	k.at, k.Mapped, k.Synced = file, tag == mappedTag, tag == syncedTag || fields == inFormat2
	k.MayBeTorn = !k.Synced && !k.Mapped && (tag == "" || tag != bootTag())
	return k, (err == nil || fields == inFormat2 || fields == withoutTag) && k.Missing >= 0 && k.Missing%block.ChunkSize == 0
}

// withSize returns a kept name that has the draft's size just if it is a prefix.
func (d *Writer) withSize(name string) string {
	name, _, _ = cutSize(name)
	return addSize(name, d.prefix, d.isPrefix)
}

func addSize(name string, size int64, isPrefix bool) string {
	if !isPrefix {
		return name
	}
	return fmt.Sprintf(prefixLayout, size) + path.Base(name)
}

func cutSize(name string) (plain string, size int64, isPrefix bool) {
	if _, err := fmt.Sscanf(name, prefixLayout+"%s", &size, &plain); err != nil || size < 0 {
		return name, 0, false
	}
	return path.Join(keptDir, plain), size, true
}
