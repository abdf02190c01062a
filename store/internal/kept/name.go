// Package kept handles the drafts that must outlive their node. Such a draft has a second
// hard link, its recovery link, in a directory of its disk. The link's name says which file
// the draft belongs to and what its bytes have survived, so that no other record has to be
// written, or kept in step.
//
// Invariant: a name says "synced" only once the bytes have been synced.
//
// A Set's mutex is never held during I/O, or while another is taken.
package kept

import (
	"fmt"
	"path"
	"strings"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/bootclock"
	"github.com/blockfs/blockfs/store/internal/volume"
)

const (
	// Dir is the directory of a disk that has the recovery links.
	Dir = "kept"
	// A name has the numbers of a Provenance, and then a tag. Disk format 2 had only the
	// first two numbers, and only synced drafts.
	nameFormat = "%016x-%016x-%016x-%x-%s"
	// The name of a draft that is only a prefix of its file starts with the draft's size.
	prefixFormat = "first-%x-"
	// Any other tag is a hash of a boot id. The draft is then whole only during that boot.
	syncedTag, mappedTag = "synced", "mapped"
)

// bootTag is empty, and so matches no name, if the kernel does not show its boot id.
var bootTag = sync.OnceValue(func() string {
	id, known := bootclock.BootID()
	if !known {
		return ""
	}
	return fmt.Sprintf("%08x", uint32(id))
})

// Provenance says which file a draft belongs to, and what it started from.
type Provenance struct {
	File    block.Ino
	Base    block.VersionID // identifies the bytes that the draft is to replace
	Version block.VersionID // the id that it will be published under
	Missing int64           // leading bytes that only the base has
	// Mapped marks a draft that a program can sync through a mapping, unseen by the node.
	Mapped bool
	// New is set while the catalog may not have the file yet.
	New NewFile
}

// Extent says how much of its file is a draft's. The zero value means all of it.
type Extent struct {
	IsPrefix bool
	Size     int64 // if IsPrefix
}

// New describes the recovery link that a draft on a volume should have now. It does no I/O.
func New(v *volume.Volume, p Provenance, synced bool, extent Extent) Draft {
	tag := bootTag()
	if synced {
		tag = syncedTag
	} else if p.Mapped {
		tag = mappedTag
	}
	name := fmt.Sprintf(nameFormat, uint64(p.File), uint64(p.Base), uint64(p.Version), p.Missing, tag)
	if extent.IsPrefix {
		name = fmt.Sprintf(prefixFormat, extent.Size) + name
	}
	name += p.New.suffix()
	d := Draft{Provenance: p, path: v.Path(Dir + "/" + name), extent: extent}
	d.setTag(tag)
	return d
}

func (d *Draft) setTag(tag string) {
	d.Synced, d.Mapped = tag == syncedTag, tag == mappedTag
	d.MayBeTorn = !d.Synced && !d.Mapped && (tag == "" || tag != bootTag())
}

// Parse reads the name of a recovery link, and reports false for any other file.
func Parse(link volume.Path) (Draft, bool) {
	if !strings.HasPrefix(link.Name, Dir+"/") { // Sscanf is too slow to try on every replica
		return Draft{}, false
	}
	d, name := Draft{path: link}, path.Base(link.Name)
	name, d.New = cutNewFile(name)
	var size int64
	var rest, tag string
	if _, err := fmt.Sscanf(name, prefixFormat+"%s", &size, &rest); err == nil && size >= 0 {
		d.extent, name = Extent{IsPrefix: true, Size: size}, rest
	}
	const inFormat2, withEmptyTag = 2, 4
	fields, err := fmt.Sscanf(name, nameFormat, &d.File, &d.Base, &d.Version, &d.Missing, &tag)
	if fields == inFormat2 {
		tag = syncedTag
	}
	d.setTag(tag)
	wellFormed := err == nil || fields == inFormat2 || fields == withEmptyTag
	return d, wellFormed && d.Missing >= 0 && d.Missing%block.ChunkSize == 0
}
