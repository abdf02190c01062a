package write

import (
	"context"
	"errors"
	"time"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/store"
)

// sendCreateAfter is how long a new file can be open before the master is told of it. Most small
// files are closed by then, and need only the call at their close.
const sendCreateAfter = 20 * time.Millisecond

// deferredCreate is the create of a draft's file, while the master may not have had it. An ordinary
// file's recovery link then has all that it takes to make the file.
type deferredCreate struct {
	send  func(context.Context) error
	timer *time.Timer
}

// createFile makes the draft's file and claims it, without asking the master if it can. A held
// put always asks, since its caller is about to run a program. It needs d.mu.
func (d *Draft) createFile(ctx context.Context, create *catalog.Create) (proto.View, error) {
	if d.kind != heldPut {
		if view, send := d.claim.Defer(ctx, create); send != nil {
			d.deferred.Store(&deferredCreate{send, time.AfterFunc(sendCreateAfter, d.sendCreateLate)})
			return view, nil
		}
	}
	return d.claim.Create(ctx, create)
}

// sendCreateLate waits for the master without d.mu, so that the draft can be written meanwhile.
func (d *Draft) sendCreateLate() {
	d.mu.Lock()
	create := d.deferred.Load()
	d.mu.Unlock()
	if create == nil {
		return
	}
	err := create.send(d.publisher.Life)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.noteSent(err); d.deferred.Load() != nil && d.publisher.Life.Err() == nil {
		create.timer.Reset(sendCreateAfter)
	}
}

// sendCreate returns once the master has the draft's file. It needs d.mu.
func (d *Draft) sendCreate(ctx context.Context) error {
	create := d.deferred.Load()
	if create == nil {
		return nil
	}
	err := create.send(ctx)
	d.noteSent(err)
	return err
}

// noteSent needs d.mu. A file that has lost its name keeps that in its recovery link, for the report.
func (d *Draft) noteSent(err error) {
	switch content := d.content.Load(); {
	case errors.Is(err, proto.ErrNameLost):
		d.fail(err)
	case err != nil:
		return
	case content != nil:
		content.RecoverAs(nil) // the master may forget that it has made the file, and make it again after a removal
	}
	d.forgetCreate()
}

// forgetCreate needs d.mu.
func (d *Draft) forgetCreate() {
	if create := d.deferred.Swap(nil); create != nil {
		create.timer.Stop()
	}
}

// noteAttributes keeps the recovery link of a deferred create up to date.
func (d *Draft) noteAttributes(e *catalog.Entry) {
	if d.kind != ordinary || d.deferred.Load() == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if content := d.content.Load(); content != nil && d.deferred.Load() != nil && len(e.Name) <= store.MaxNewName {
		content.RecoverAs(e)
	}
}
