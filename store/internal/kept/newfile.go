package kept

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
)

// MaxNewName is the longest name that a recovery link has room for, in bytes.
const MaxNewName = 105

// The name is encoded, since a disk's filesystem may not take every byte that a mount does.
const newFileMark, newFileFormat = "+", "%x.%o.%x.%x.%s"

// NewFile is what it takes to create a draft's file. The zero value is none.
type NewFile struct {
	Dir            block.Ino
	Name           string
	Mode, UID, GID uint32
}

// suffix returns the end of a recovery link's name.
func (f NewFile) suffix() string {
	if f == (NewFile{}) {
		return ""
	}
	return newFileMark + fmt.Sprintf(newFileFormat, uint64(f.Dir), f.Mode, f.UID, f.GID, base64.RawURLEncoding.EncodeToString([]byte(f.Name)))
}

// cutNewFile undoes suffix. One that is damaged counts as none, so that its draft is set aside.
func cutNewFile(link string) (rest string, f NewFile) {
	rest, suffix, _ := strings.Cut(link, newFileMark)
	var encoded string
	if _, err := fmt.Sscanf(suffix, newFileFormat, &f.Dir, &f.Mode, &f.UID, &f.GID, &encoded); err != nil {
		return rest, NewFile{}
	}
	name, err := base64.RawURLEncoding.DecodeString(encoded)
	if err != nil {
		return rest, NewFile{}
	}
	f.Name = string(name)
	return rest, f
}
