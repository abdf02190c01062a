package wal

import (
	"encoding/binary"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// A segment or a snapshot starts with a header. All numbers of fixed size are little-endian.
//
//	magic      7 bytes
//	format     1 byte
//	length     4 bytes, of the fields
//	fields     a msgpack map, whose keys are part of the format
//	checksum   8 bytes: XXH3-64 of all the above
const (
	magic = "blockfs"
	// format is the version of all the log's files. Version 1 is the one that package migrate reads.
	format = 2

	headerPrefixSize = len(magic) + 1 + 4
	checksumSize     = 8
)

func encodeHeader[T any](fields T) ([]byte, error) {
	encoded, err := codec.Marshal(fields)
	header := binary.LittleEndian.AppendUint32(append([]byte(magic), format), uint32(len(encoded)))
	header = append(header, encoded...)
	return binary.LittleEndian.AppendUint64(header, xxh3.Hash(header)), err
}

// readHeader returns the fields of a file's header, and the header's size.
func readHeader[T any](file *io.SectionReader, name string) (fields T, size int64, err error) {
	prefix := make([]byte, headerPrefixSize)
	if file.Size() < int64(len(prefix)) {
		return fields, 0, errDamaged(name, "it is too short")
	}
	if _, err := file.ReadAt(prefix, 0); err != nil {
		return fields, 0, err
	}
	size = int64(headerPrefixSize+checksumSize) + int64(binary.LittleEndian.Uint32(prefix[len(magic)+1:]))
	switch found := prefix[len(magic)]; {
	case string(prefix[:len(magic)]) != magic:
		return fields, 0, errDamaged(name, "it has no header")
	case found != format:
		return fields, 0, block.ErrRefused.Errorf("the journal's file %s has format %d, and this blockfs reads format %d", name, found, format)
	case size > file.Size():
		return fields, 0, errDamaged(name, "it ends within its header")
	}
	header := make([]byte, size)
	if _, err := file.ReadAt(header, 0); err != nil {
		return fields, 0, err
	}
	summed, sum := header[:size-checksumSize], header[size-checksumSize:]
	if xxh3.Hash(summed) != binary.LittleEndian.Uint64(sum) {
		return fields, 0, errDamaged(name, "its header fails its checksum")
	}
	fields, err = codec.Unmarshal[T](summed[headerPrefixSize:])
	return fields, size, err
}

func errDamaged(name, how string) error {
	return block.ErrCorrupt.Errorf("the journal's file %s is damaged: %s", name, how)
}
