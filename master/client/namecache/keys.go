package namecache

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// keyIndex finds the names of the cached entries by their inode numbers.
type keyIndex struct {
	first  map[block.Ino]catalog.Key
	others map[block.Ino]map[catalog.Key]struct{} // only for a file that is cached under several names
}

func newKeyIndex() keyIndex {
	return keyIndex{first: map[block.Ino]catalog.Key{}, others: map[block.Ino]map[catalog.Key]struct{}{}}
}

// any returns one of an inode's cached names.
func (x keyIndex) any(ino block.Ino) (_ catalog.Key, ok bool) {
	key, ok := x.first[ino]
	return key, ok
}

// add takes a name that is not in the index.
func (x keyIndex) add(ino block.Ino, key catalog.Key) {
	if _, ok := x.first[ino]; !ok {
		x.first[ino] = key
		return
	}
	if x.others[ino] == nil {
		x.others[ino] = map[catalog.Key]struct{}{}
	}
	x.others[ino][key] = struct{}{}
}

// remove takes a name that is in the index.
func (x keyIndex) remove(ino block.Ino, key catalog.Key) {
	others := x.others[ino]
	if others == nil {
		delete(x.first, ino)
		return
	}
	if x.first[ino] == key {
		for key = range others {
			break
		}
		x.first[ino] = key
	}
	if delete(others, key); len(others) == 0 {
		delete(x.others, ino)
	}
}
