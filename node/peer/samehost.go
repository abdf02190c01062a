package peer

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/read"
)

// fileSource reads another node's copy straight from its file, on this host. Having the
// file open keeps the version.
type fileSource struct {
	file    *os.File
	version block.Version
}

var _ read.Source = (*fileSource)(nil)

func (s *fileSource) Request(_, _ int64, _ bool) error { return nil }

func (s *fileSource) ReadChunk(p []byte, offset int64) error {
	_, err := s.file.ReadAt(p, offset)
	return err
}

func (s *fileSource) ReadPart(p []byte, offset int64) error {
	buffer := block.NewBuffer()
	defer buffer.Free()
	chunkSum := s.version.Sums.At(int(offset / block.ChunkSize))
	part, err := readCheckedPart(s.file, buffer, s.version.Size, chunkSum, offset, int64(len(p)))
	copy(p, part)
	return err
}

func (s *fileSource) Release() { s.file.Close() }
func (s *fileSource) Abort()   { s.file.Close() }

// pathReply points a reader on this host to a file.
func pathReply(path string, info os.FileInfo) readReply {
	st := info.Sys().(*syscall.Stat_t)
	return readReply{Path: path, Device: st.Dev, Inode: st.Ino}
}

// openHoldersFile opens the file that a reply points to, if that can be done from here.
// A peer cannot have it open anything but a regular file that is named as a store names
// a copy of the version.
func openHoldersFile(reply readReply, id block.VersionID) (*os.File, bool) {
	path := reply.Path
	matches := func(info os.FileInfo, err error) bool {
		return err == nil && info.Mode().IsRegular() && pathReply(path, info) == reply
	}
	inStore := filepath.IsAbs(path) && filepath.Clean(path) == path && filepath.Base(filepath.Dir(filepath.Dir(path))) == "blocks"
	if !inStore || !strings.HasPrefix(filepath.Base(path), id.String()) || !matches(os.Lstat(path)) {
		return nil, false
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, false
	}
	if !matches(file.Stat()) { // it was swapped between the Lstat and the open
		file.Close()
		return nil, false
	}
	return file, true
}
