package client

import (
	"context"

	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/client/session"
	"github.com/blockfs/blockfs/master/proto"
)

// Admin makes the calls behind the commands and the page that are about the whole cluster.
type Admin struct {
	session  *session.Session
	endpoint *wire.Endpoint
}

// Status describes the cluster. It counts the blocks only with census, since that takes
// time in proportion to their number.
func (a *Admin) Status(ctx context.Context, census bool) (proto.Status, error) {
	return session.CallWithin(ctx, a.session, proto.StatusCall, proto.ScanTimeout, proto.StatusRequest{Census: census})
}

// Audit checks the catalog, and counts each block's copies.
func (a *Admin) Audit(ctx context.Context) (proto.Audit, error) {
	return session.CallWithin(ctx, a.session, proto.AuditCall, proto.ScanTimeout, proto.None{})
}

// Overview sums up the catalog. It can be some seconds old, as its Age says.
func (a *Admin) Overview(ctx context.Context) (proto.Overview, error) {
	return session.CallWithin(ctx, a.session, proto.OverviewCall, proto.ScanTimeout, proto.None{})
}

// Search finds blocks by part of their path, or by a pattern.
func (a *Admin) Search(ctx context.Context, text string) (proto.SearchResult, error) {
	return session.CallWithin(ctx, a.session, proto.SearchCall, proto.ScanTimeout, text)
}

// RepairNow starts every repair that is waiting for a node to restart, or for its next attempt.
func (a *Admin) RepairNow(ctx context.Context) error {
	_, err := session.Call(ctx, a.session, proto.RepairNowCall, proto.None{})
	return err
}

// Drain starts to empty a node, or says how far that has got. The drain goes on only
// while Drain is called at least once a second.
func (a *Admin) Drain(ctx context.Context, name string) (proto.DrainProgress, error) {
	return session.Call(ctx, a.session, proto.DrainCall, name)
}

// Forget gives up on a node that is away.
func (a *Admin) Forget(ctx context.Context, name string) error {
	_, err := session.Call(ctx, a.session, proto.ForgetCall, name)
	return err
}

// Backup returns a copy of the catalog, from which a cluster can be recovered.
func (a *Admin) Backup(ctx context.Context) (backup []byte, err error) {
	err = a.session.Retry(ctx, func(l *session.Link) error {
		conn, err := a.endpoint.Open(l.Addr(), proto.BackupStream, proto.ScanTimeout)
		if err != nil {
			return err
		}
		defer conn.Close()
		defer context.AfterFunc(l.Context(), func() { conn.Close() })()
		size, err := wire.Receive[uint32](conn)
		if err != nil {
			return err
		}
		backup = make([]byte, size)
		return conn.ReadFull(backup)
	})
	return backup, err
}
