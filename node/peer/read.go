package peer

import (
	"os"

	"github.com/blockfs/blockfs/internal/block"
)

// A read conversation is a series of requests for one version. Each has a reply, and
// then the bytes. It ends with the first request without Keep, or with an empty request.
// Until then the holder has its copy open, so that it outlasts a removal.
const readStream = "node.read"

type readRequest struct {
	Version        block.VersionID
	Size           int64
	Offset, Length int64 `msgpack:",omitempty"`
	Keep           bool  `msgpack:",omitempty"`
	SameHost       bool  `msgpack:",omitempty"` // a path will do in place of the bytes
	Relay          bool  `msgpack:",omitempty"` // a fetch under way will do in place of a copy
	// ChunkSum is set for a range that is only part of a chunk, for the holder to check.
	ChunkSum *block.Sum `msgpack:",omitempty"`
}

// validate checks a request, and that it is for the same version as the conversation's first.
func (req readRequest) validate(first readRequest) error {
	if req.Version != first.Version || req.Size != first.Size {
		return block.ErrInvalid.Errorf("a request for version %s of %d bytes came in a read of %s of %d", req.Version, req.Size, first.Version, first.Size)
	}
	return validateRange(req.Offset, req.Length, req.Size)
}

type readReply struct {
	Sum block.Sum `msgpack:",omitempty"` // of a part of a chunk
	// Path ends the conversation. Device and Inode tell its file from one that has the
	// same path in another container.
	Path          string `msgpack:",omitempty"`
	Device, Inode uint64 `msgpack:",omitempty"`
}

// readCheckedPart reads a whole chunk of a copy into a buffer. If that matches its
// checksum, it returns the part of it that was asked for.
func readCheckedPart(file *os.File, buffer *block.Buffer, size int64, chunkSum block.Sum, offset, length int64) ([]byte, error) {
	start, chunkLength := block.ChunkSpan(size, int(offset/block.ChunkSize))
	if err := validateRange(offset-start, length, int64(chunkLength)); err != nil {
		return nil, err
	}
	chunk := buffer[:chunkLength]
	if _, err := file.ReadAt(chunk, start); err != nil || block.SumOf(chunk) != chunkSum {
		return nil, block.ErrCorrupt.Errorf("the chunk at offset %d does not match its checksum", start)
	}
	return chunk[offset-start:][:length], nil
}
