// Package layout says what the file of a copy is called on its volume, and how much
// space it counts for. It has only pure functions, which the index and the volumes share.
package layout

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"path"
	"strconv"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	tempSuffix = ".tmp"
	// Ids that differ only in their last groupBits bits share a subdirectory, so that
	// blocks written together find its pages and its inode group already in use.
	groupBits = 10
)

// Variant tells apart the files that one version can have on a volume. Any value
// but the constants below is the number of a temporary file, which the next start deletes.
type Variant uint32

const (
	// Final is the name under which a replica is found at the next start.
	Final Variant = 0
	// Ungrouped is a final name in the subdirectory that the whole id hashes to.
	// Nothing new gets such a name. Disks of format 2 can have them, because the
	// release that wrote that format upgraded older disks without moving their files.
	Ungrouped Variant = math.MaxUint32
)

// NextTemp returns the temporary variant after v. A number comes again only after four billion others.
func (v Variant) NextTemp() Variant { return v%(Ungrouped-1) + 1 }

// Name identifies the file of a copy on a volume.
type Name struct {
	Version block.VersionID
	Variant Variant
}

// String returns the file's path from the volume's root, in one of 256 subdirectories.
func (n Name) String() string {
	hashed := n.Version >> groupBits
	if n.Variant == Ungrouped {
		hashed = n.Version
	}
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], uint64(n.Version))
	text := hex.AppendEncode(make([]byte, 0, 40), []byte{byte(Hash(uint64(hashed)))})
	text = hex.AppendEncode(append(text, '/'), id[:])
	if n.Variant != Final && n.Variant != Ungrouped {
		text = append(strconv.AppendUint(append(text, '.'), uint64(n.Variant), 10), tempSuffix...)
	}
	return string(text)
}

// ParseReplica is the inverse of Name.String, for names that are not temporary.
func ParseReplica(file string) (Name, bool) {
	id, err := strconv.ParseUint(path.Base(file), 16, 64)
	if err != nil {
		return Name{}, false
	}
	for _, variant := range [...]Variant{Final, Ungrouped} {
		if name := (Name{block.VersionID(id), variant}); name.String() == file {
			return name, true
		}
	}
	return Name{}, false
}

// IsTemp reports whether a file has a temporary name.
func IsTemp(file string) bool { return strings.HasSuffix(file, tempSuffix) }

// IsSubdir reports whether a name in a volume's root is one of the subdirectories for copies.
func IsSubdir(name string) bool {
	_, err := strconv.ParseUint(name, 16, 8)
	return err == nil
}

// Hash spreads consecutive numbers evenly over 32 bits, by Fibonacci hashing.
func Hash(n uint64) uint64 { return n * 0x9e3779b97f4a7c15 >> 32 }
