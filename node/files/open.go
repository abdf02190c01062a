package files

import (
	"context"
	"errors"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/local"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/spark"
	"github.com/blockfs/blockfs/node/vfs"
	"github.com/blockfs/blockfs/node/write"
	"github.com/blockfs/blockfs/store"
)

// Opener opens regular files.
type Opener struct {
	names  *Names
	locks  *Locks
	drafts *write.Drafts
	reader *read.Reader
	store  *store.Store
	copies *local.Copies
}

// Open opens a file. It waits if the file is an atomic one that is being written,
// unless it is only to read a version that is already there.
func (o *Opener) Open(ctx context.Context, file block.Ino, access vfs.Access) (*Handle, error) {
	if access.Write {
		writer, err := o.drafts.Open(ctx, file, access)
		if err == nil && access.Truncate {
			o.names.catalog.NoteRewrite(file)
		}
		return o.onWriter(writer, err)
	}
	if reader, err := o.drafts.OpenReader(ctx, file); !errors.Is(err, write.ErrNoDraft) {
		return o.onReader(reader, err)
	}
	view, err := o.names.catalog.Lookup(ctx, catalog.Self(file))
	if err != nil {
		return nil, err
	}
	return o.countHit(o.reader.Get(ctx, view))
}

// OpenSlice opens a range of a map output, which has a name but no entry in the catalog.
func (o *Opener) OpenSlice(ctx context.Context, at catalog.Key) (*Handle, error) {
	return o.countHit(o.names.outputs.OpenSlice(ctx, at))
}

// OpenFound opens a file that a lookup has found, only to append to it. If the file has
// been removed since, the open counts as having come first.
func (o *Opener) OpenFound(ctx context.Context, e *catalog.Entry) (*Handle, error) {
	access := vfs.Access{Write: true, Append: true}
	writer, err := o.drafts.Open(ctx, e.Ino, access)
	if errors.Is(err, block.ErrNotFound) {
		writer, err = o.drafts.OpenEmpty(vfs.WithVersion(e, block.Version{}, e.Mtime), access), nil
	}
	return o.onWriter(writer, err)
}

// Create makes a file and opens it. It never waits for another writer.
func (o *Opener) Create(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, access vfs.Access) (vfs.File, *Handle, error) {
	isPut, err := o.names.IsAtomic(ctx, at, catalog.AtomicityUnset)
	if err != nil {
		return vfs.File{}, nil, err
	}
	if !access.Write || !access.Truncate && !access.Exclusive && !isPut {
		return o.createUnchanged(ctx, at, mode, owner, access)
	}
	if err := o.checkRoomIn(ctx, at.Dir); err != nil {
		return vfs.File{}, nil, err
	}
	create := vfs.Creation(at, block.Ino(o.names.newID()), mode, owner)
	create.FirstPut = isPut
	file, writer, err := o.drafts.Create(ctx, create, access)
	h, err := o.onWriter(writer, err)
	return file, h, err
}

// createUnchanged serves an open that would have kept what was there, such as an append's or
// a lock file's. It has changed nothing yet, so its close must not undo another node's write.
func (o *Opener) createUnchanged(ctx context.Context, at catalog.Key, mode uint32, owner vfs.Owner, access vfs.Access) (vfs.File, *Handle, error) {
	if access.Append {
		file, writer, err := o.drafts.CreateToAppend(ctx, vfs.Creation(at, block.Ino(o.names.newID()), mode, owner), access)
		h, err := o.onWriter(writer, err)
		return file, h, err
	}
	file, err := o.names.Make(ctx, at, mode, owner, "")
	if err != nil {
		return vfs.File{}, nil, err
	}
	if !access.Write {
		return file, o.onVersion(read.Empty(file.Entry)), nil
	}
	return file, o.Wrap(o.drafts.OpenEmpty(file.Entry, access)), nil
}

// checkRoomIn refuses a new block that would have to start on a disk, if none can take it.
func (o *Opener) checkRoomIn(ctx context.Context, dir block.Ino) error {
	if o.store.CheckDisks() == nil {
		return nil
	}
	level, err := o.names.levels.inherited(ctx, dir)
	if err != nil || !level.Disk() && !level.Compressed() {
		return err
	}
	return o.copies.WithRoom(o.store.CheckDisks)
}

// Begin waits, without limit, for the turn of a put that only write.Commit can publish.
// A shuffle block counts as being there if a map output has it.
func (o *Opener) Begin(ctx context.Context, req write.PutRequest) (*write.HeldPut, error) {
	if _, isShuffleBlock := block.SliceOf(req.At.Name); isShuffleBlock && req.IfMissing {
		if file, err := o.names.Lookup(ctx, req.At); err == nil && spark.IsSlice(file.Ino) {
			return nil, write.ErrExistsAlready
		}
	}
	return o.drafts.Begin(ctx, req)
}

// Wrap returns the handle of a writer, such as one of a held put.
func (o *Opener) Wrap(w *write.Writer) *Handle {
	return &Handle{opener: o, content: w, draft: w.Draft(), writer: w}
}

func (o *Opener) onWriter(w *write.Writer, err error) (*Handle, error) {
	if err != nil {
		return nil, err
	}
	return o.Wrap(w), nil
}

func (o *Opener) onReader(r *write.Reader, err error) (*Handle, error) {
	if err != nil {
		return nil, err
	}
	return &Handle{opener: o, content: r, draft: r.Draft()}, nil
}

func (o *Opener) onVersion(v *read.Version) *Handle {
	return &Handle{opener: o, content: openVersion{v}, version: v}
}

func (o *Opener) countHit(v *read.Version, err error) (*Handle, error) {
	if err != nil {
		return nil, err
	}
	o.reader.CountHit(v)
	return o.onVersion(v), nil
}
