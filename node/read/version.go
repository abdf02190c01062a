package read

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/activity"
	"github.com/blockfs/blockfs/store"
)

// byteReader is an open run of bytes: a local copy, a fetch, or a view of another.
type byteReader interface {
	// readAt fills p, which must lie within the bytes.
	readAt(ctx context.Context, p []byte, offset int64) error
	// place says where the bytes were found.
	place() activity.Place
	close()
}

// noBytes is the bytes of an empty version that has no local copy.
type noBytes struct{}

func (noBytes) readAt(context.Context, []byte, int64) error { return nil }
func (noBytes) place() activity.Place                       { return activity.Memory }
func (noBytes) close()                                      {}

// Version is an open version. It stays whole whatever happens to its file. Its methods
// may be called concurrently, but none after the last Close.
type Version struct {
	entry *catalog.Entry
	bytes byteReader
	refs  atomic.Int32
}

func newVersion(e *catalog.Entry, bytes byteReader) *Version {
	v := &Version{entry: e, bytes: bytes}
	v.refs.Store(1)
	return v
}

// Empty opens an entry whose version has no bytes.
func Empty(e *catalog.Entry) *Version { return newVersion(e, noBytes{}) }

// Entry returns the file's entry as it was when the version was opened.
func (v *Version) Entry() *catalog.Entry { return v.entry }

// IsFetching reports whether the version is whole, uncompressed, and comes from other
// nodes as it is read.
func (v *Version) IsFetching() bool {
	_, fetching := v.bytes.(*fetchReader)
	return fetching
}

// LocalFile returns the local copy if that holds the bytes as a user sees them, or else nil.
func (v *Version) LocalFile() *store.Reader {
	local, _ := v.bytes.(localCopy)
	return local.Reader
}

// ReadAt fills p, or as much of it as lies before the end.
func (v *Version) ReadAt(ctx context.Context, p []byte, offset int64) (int, error) {
	n := min(int64(len(p)), v.entry.Version.Length()-offset)
	if n <= 0 {
		return 0, nil
	}
	return int(n), v.bytes.readAt(ctx, p[:n], offset)
}

// Span is ReadAt without the copying, for a version that is being fetched into a file.
// It returns no bytes where the caller must use ReadAt instead. The bytes are mapped
// until Close, and only the kernel may read them: a disk's failure would crash any other reader.
func (v *Version) Span(ctx context.Context, offset int64, length int) ([]byte, error) {
	reader, fetching := v.bytes.(*fetchReader)
	if length = int(min(int64(length), v.entry.Version.Size-offset)); !fetching || length <= 0 {
		return nil, nil
	}
	return reader.span(ctx, offset, length)
}

// OfferPassthrough offers a file that holds the version and nothing else, if there is one, for the
// kernel to read by passthrough. It reports whether accept took it. An empty version has nothing
// to gain by that, and its readers may yet be moved on to a draft.
func (v *Version) OfferPassthrough(accept func(*os.File) bool) bool {
	local := v.LocalFile()
	return local != nil && v.entry.Version.Size > 0 && local.TryPassthrough() && accept(local.File)
}

// Share adds a user, who must call Close too.
func (v *Version) Share() *Version {
	v.refs.Add(1)
	if local := v.LocalFile(); local != nil {
		local.Touch()
	}
	return v
}

// Close ends one use. It does nothing to a nil Version.
func (v *Version) Close() {
	if v != nil && v.refs.Add(-1) == 0 {
		v.bytes.close()
	}
}
