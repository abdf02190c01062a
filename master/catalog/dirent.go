package catalog

import (
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// MaxName is the longest name of a file or an extended attribute, in bytes.
const MaxName = 255

// Dirent is a name in a directory, and the number of the inode that it leads to.
// The root has the empty name in directory 0.
type Dirent struct {
	Parent block.Ino
	Name   string
	Ino    block.Ino
}

// Key returns the key that looks up this name.
func (d *Dirent) Key() Key { return Key{d.Parent, d.Name} }

// CheckName refuses a string that cannot be a name in a directory.
func CheckName(name string) error {
	if len(name) > MaxName {
		return block.ErrNameTooLong
	}
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\x00") {
		return block.ErrInvalid.Errorf("%q is not a file name", name)
	}
	return nil
}

// Key says what to look up, lease or revoke. It is a name in a directory, unless it
// came from Self or Everything.
type Key struct {
	Dir  block.Ino
	Name string
}

// CheckName refuses both of these, so no Dirent has them.
const selfName, everyName = ".", "/"

// Self returns the key of an inode, whatever its name is.
func Self(ino block.Ino) Key { return Key{ino, selfName} }

// IsSelf reports whether the key came from Self.
func (k Key) IsSelf() bool { return k.Name == selfName }

// Everything returns a key that stands for every name in a directory.
func Everything(dir block.Ino) Key { return Key{dir, everyName} }

// IsEverything reports whether the key came from Everything.
func (k Key) IsEverything() bool { return k.Name == everyName }
