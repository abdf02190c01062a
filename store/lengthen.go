package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Lengthen adds bytes of a later version to the file of a copy that the kernel is serving. That is
// the only way to show them to its readers, since the kernel cannot be given another file. The bytes
// belong to no copy, and take space until the file goes. Lengthen changes no byte that the file has.
func (r *Reader) Lengthen(p []byte, offset int64) error {
	if !r.TryPassthrough() { // a draft may be extending the file
		return block.ErrBusy
	}
	// The file has no name any more once its version has been replaced.
	file, err := os.OpenFile(fmt.Sprintf("/proc/self/fd/%d", r.File.Fd()), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	// Another Reader of the file may be lengthening it too, or may have done so.
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); err != nil {
		return os.NewSyscallError("flock", err)
	}
	st, err := volume.Fstat(file)
	if err != nil {
		return err
	}
	there := make([]byte, max(0, min(int64(len(p)), st.Size-offset)))
	if _, err := file.ReadAt(there, offset); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if offset > st.Size || !bytes.HasPrefix(p, there) {
		return block.ErrInvalid.Errorf("the bytes do not continue %s", r.File.Name())
	}
	added := p[len(there):]
	if len(added) == 0 {
		return nil
	}
	if bytes.Count(added, []byte{0}) == len(added) { // a version's holes must not fill the disk
		return file.Truncate(offset + int64(len(p)))
	}
	evictions, err := r.store.index.Lengthen(r.copy.File, volume.FootprintAfter(&st, offset+int64(len(p)), int64(len(added))))
	r.store.deleter.Run(evictions)
	if err == nil {
		_, err = file.WriteAt(added, st.Size)
	}
	return err
}
