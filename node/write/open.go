package write

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/publish"
	"github.com/blockfs/blockfs/node/read"
	"github.com/blockfs/blockfs/node/vfs"
)

// Drafts opens and finds the drafts of one node.
type Drafts struct {
	publisher *publish.Publisher
	tasks     *task.Group
	timeout   time.Duration // of a write's wait for another node's turn to end
	table     table
}

// NewDrafts returns the drafts of a node that has none yet.
func NewDrafts(publisher *publish.Publisher, tasks *task.Group, timeout time.Duration) *Drafts {
	return &Drafts{publisher: publisher, tasks: tasks, timeout: timeout, table: table{drafts: map[block.Ino]*Draft{}}}
}

// newDraft returns an unchanged draft that is not listed yet.
func (s *Drafts) newDraft(e *catalog.Entry, k kind) *Draft {
	d := &Draft{
		publisher: s.publisher, tasks: s.tasks, table: &s.table, id: vfs.Content(s.publisher.Master.NewID()), file: e.Ino, kind: k,
		claim: s.publisher.NewClaim(e.Ino), options: options{level: e.Level}, writers: writerSet{turnTimeout: s.timeout},
	}
	d.presence = newPresence(s.publisher, e.Ino)
	d.base.init(s.publisher, e)
	d.live.init(d)
	return d
}

// Create makes a file with an empty draft, and opens that. If the operation is FirstPut, the
// draft is a put. It never waits for another writer.
//
// It may fail after it has made the name. A put's name then goes with its claim. Any other
// stays, empty, since another node may have opened it to write.
func (s *Drafts) Create(ctx context.Context, create *catalog.Create, access vfs.Access) (vfs.File, *Writer, error) {
	if create.FirstPut {
		return s.create(ctx, create, put, access)
	}
	return s.create(ctx, create, ordinary, access)
}

func (s *Drafts) create(ctx context.Context, create *catalog.Create, k kind, access vfs.Access) (vfs.File, *Writer, error) {
	d := s.newDraft(create.Entry(0), k)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.options.skipIfEmpty = k == ordinary && !access.Truncate
	s.table.set(d) // first, for those who see the name before the master's answer is here
	view, err := d.createFile(ctx, create)
	if err == nil {
		d.claimed(view.Entry)
		err = d.startEmpty(ctx)
	}
	if err != nil {
		d.end()
		return vfs.File{}, nil, err
	}
	return vfs.File{Entry: view.Entry, Extent: d.extent()}, d.addWriter(access), nil
}

// CreateToAppend makes an empty ordinary file, and opens it unchanged. The file counts as open
// from the start: see IsOpen.
func (s *Drafts) CreateToAppend(ctx context.Context, create *catalog.Create, access vfs.Access) (vfs.File, *Writer, error) {
	create.Empty, create.OpenOn = true, s.publisher.Self
	d := s.newDraft(create.Entry(0), ordinary)
	d.mu.Lock()
	defer d.mu.Unlock()
	s.table.set(d) // first, since the master may ask about the file before its answer is here
	view, err := s.publisher.Master.Names.Change(ctx, catalog.Op{Create: create})
	if err != nil {
		d.end()
		return vfs.File{}, nil, err
	}
	view = vfs.Created(create, view)
	d.base.set(read.Empty(view.Entry))
	d.options.level, d.presence.inCatalog = view.Level, true
	return vfs.FileOf(view), d.addWriter(access), nil
}

// Open opens a file for writing. For an atomic file it waits for any other put to end.
func (s *Drafts) Open(ctx context.Context, file block.Ino, access vfs.Access) (*Writer, error) {
	for {
		view, err := s.publisher.Master.Names.Lookup(ctx, catalog.Self(file))
		if err != nil {
			return nil, err
		}
		isAtomic, err := s.isAtomic(ctx, view.Entry)
		if err != nil {
			return nil, err
		}
		d := s.table.get(file)
		switch {
		case d != nil && d.kind == ordinary:
		case d != nil || view.FirstPut || isAtomic:
			return s.openPut(ctx, view.Entry, access)
		default:
			if d = s.newDraft(view.Entry, ordinary); !s.table.replace(nil, d) {
				continue
			}
		}
		var w *Writer
		err = d.ifStillOpen(ctx, func() (err error) {
			w, err = d.join(ctx, access)
			return err
		})
		if !errors.Is(err, ErrNoDraft) {
			return w, err
		}
	}
}

func (s *Drafts) isAtomic(ctx context.Context, e *catalog.Entry) (bool, error) {
	return catalog.IsAtomic(e.Key(), e.Atomicity, vfs.Entries(ctx, s.publisher.Master.Names))
}

func (s *Drafts) openPut(ctx context.Context, e *catalog.Entry, access vfs.Access) (*Writer, error) {
	d := s.newDraft(e, put)
	d.mu.Lock()
	defer d.mu.Unlock()
	view, err := d.claim.Take(ctx, publish.Exclusive)
	if err != nil {
		return nil, err
	}
	d.claimed(view.Entry)
	s.table.set(d)
	access.Truncate = access.Truncate || view.FirstPut // a first put has failed, and left no version to start from
	return d.join(ctx, access)
}

// OpenEmpty opens an ordinary file that the caller knows to be empty, without asking the master.
func (s *Drafts) OpenEmpty(e *catalog.Entry, access vfs.Access) *Writer {
	for {
		d := s.table.get(e.Ino)
		if other := d; other == nil || other.kind != ordinary {
			if d = s.newDraft(e, ordinary); !s.table.replace(other, d) {
				continue
			}
		}
		if w, ok := d.joinEmpty(e, access); ok {
			return w
		}
	}
}

// joinEmpty reports false if the draft has ended.
func (d *Draft) joinEmpty(e *catalog.Entry, access vfs.Access) (*Writer, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.state.get() == ended {
		return nil, false
	}
	if !d.base.isOpen() && d.content.Load() == nil {
		d.base.version = read.Empty(e)
	}
	return d.addWriter(access), true
}

// join adds a writer, after truncating the draft or moving it on to the latest version. It needs d.mu.
func (d *Draft) join(ctx context.Context, access vfs.Access) (*Writer, error) {
	var err error
	switch hasContent := d.content.Load() != nil; {
	case access.Truncate && hasContent:
		err = d.edit(ctx, publish.Truncation(0), noCheck)
	case access.Truncate:
		err = d.startEmpty(ctx)
	case !hasContent:
		err = d.base.refresh(ctx, access.Read)
		if len(d.writers.open) > 0 && (d.base.isOpen() || !access.Read) {
			err = block.IgnoreNotFound(err) // the file has been removed, but is still open
		}
	}
	if err != nil {
		if len(d.writers.open) == 0 {
			d.end()
		}
		return nil, err
	}
	return d.addWriter(access), nil
}

// addWriter needs d.mu.
func (d *Draft) addWriter(access vfs.Access) *Writer {
	w := &Writer{draft: d, access: access, evidence: inProcess{}, wrote: access.Truncate}
	w.style = styleOfOpen(access, d.base.entry().Version.Length())
	d.writers.add(w)
	d.mappable.CompareAndSwap(false, access.Read)
	d.flushes.expectAnother(d.pending != nil)
	return w
}
