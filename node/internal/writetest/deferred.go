package writetest

import (
	"context"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// DeferCreates has Defer succeed from now on. Unlike the real one, this master shows no file
// until its create has been sent, as if to a later run of the node.
func (m *Master) DeferCreates() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.deferred = map[block.Ino]*catalog.Create{}
}

// Defer holds a create back until Prepare or send. FailNext knows the latter as "Send".
func (m *Master) Defer(_ context.Context, claim proto.Claim, create *catalog.Create) (_ proto.View, _ proto.Advice, send func(context.Context) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.deferred == nil {
		return proto.View{}, proto.Advice{}, nil
	}
	m.deferred[create.Ino], m.claims[claim.ID] = create, claim
	return proto.View{Entry: create.Entry(time.Now().UnixNano())}, proto.Advice{}, func(context.Context) error {
		return m.call("Send", func() error { return m.sendCreate(create.Ino) })
	}
}

func (m *Master) sendCreate(file block.Ino) error {
	if create := m.deferred[file]; create != nil && m.applyOnce(create) != nil {
		return proto.ErrNameLost
	}
	return nil
}

// ResendCreate makes a file, unless it has ever been made.
func (m *Master) ResendCreate(_ context.Context, create *catalog.Create) error {
	return m.call("ResendCreate", func() error { return m.applyOnce(create) })
}

func (m *Master) applyOnce(create *catalog.Create) error {
	return m.catalog.Apply(catalog.NewTxn(create.DeferredID(), catalog.Op{Create: create})).Err
}
