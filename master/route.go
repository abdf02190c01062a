package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
	"github.com/blockfs/blockfs/master/sessions"
)

// route says which part of the Leader answers each call.
func (s *Server) route() {
	// These calls need no epoch.
	proto.DescribeCall.Handle(s.cfg.Endpoint, func(proto.None) (proto.Description, error) { return s.describe(), nil })
	proto.RegisterCall.Handle(s.cfg.Endpoint, func(req proto.RegisterRequest) (proto.RegisterReply, error) {
		l, err := s.leader()
		if err != nil {
			return proto.RegisterReply{}, err
		}
		return l.registrar.register(req)
	})
	proto.RetireCall.Handle(s.cfg.Endpoint, func(node block.Node) (proto.None, error) {
		l, err := s.leader()
		if err != nil {
			return proto.None{}, err
		}
		return l.retirer.retire(node)
	})
	s.cfg.Endpoint.HandleStream(proto.BackupStream, s.sendBackup)

	serve(s, proto.HeartbeatCall, func(l *Leader) *heartbeats { return l.heartbeats }, (*heartbeats).heartbeat)

	toReader := func(l *Leader) *reader { return l.reader }
	serve(s, proto.LookupCall, toReader, (*reader).lookup)
	serve(s, proto.CheckSyncedCall, toReader, (*reader).checkSynced)
	serve(s, proto.ListCall, toReader, (*reader).list)
	serve(s, proto.ListEachCall, toReader, (*reader).listEach)
	serve(s, proto.WatchCall, toReader, (*reader).watch)
	serve(s, proto.ChangeCall, func(l *Leader) *editor { return l.editor }, (*editor).change)

	toClaimer, toPublisher := func(l *Leader) *claimer { return l.claimer }, func(l *Leader) *publisher { return l.publisher }
	serve(s, proto.ClaimCall, toClaimer, (*claimer).claim)
	serve(s, proto.AwaitTurnCall, toClaimer, (*claimer).awaitTurn)
	serve(s, proto.IsOpenCall, func(l *Leader) *draftChecker { return l.claimer.drafts }, (*draftChecker).isOpen)
	serve(s, proto.PrepareCall, toPublisher, (*publisher).prepare)
	serve(s, proto.ResolveCall, toPublisher, (*publisher).resolve)
	serve(s, proto.PutCall, func(l *Leader) *putter { return l.putter }, (*putter).put)

	toLocker := func(l *Leader) *locker { return l.locker }
	serve(s, proto.LockCall, toLocker, (*locker).lock)
	serve(s, proto.ReadyLocksCall, toLocker, (*locker).ready)
	serve(s, proto.TestLockCall, toLocker, (*locker).test)

	toLocator := func(l *Leader) *locator { return l.locator }
	serve(s, proto.LocateCall, toLocator, (*locator).locate)
	serve(s, proto.VersionsCall, toLocator, (*locator).versions)
	serve(s, proto.JoinSwarmCall, toLocator, (*locator).joinSwarm)
	serve(s, proto.LeaveSwarmCall, toLocator, (*locator).leaveSwarm)

	serve(s, proto.PlaceCall, func(l *Leader) *placer { return l.placer }, (*placer).place)
	serve(s, proto.AwaitPinsCall, func(l *Leader) *pinner { return l.pinner }, (*pinner).awaitPins)
	serve(s, proto.RemoveEvictedCall, func(l *Leader) *cleaner { return l.cleaner }, (*cleaner).removeEvicted)
	serve(s, proto.SyncCall, func(l *Leader) *collector { return l.collector }, (*collector).sync)
	serve(s, proto.ReclaimCall, func(l *Leader) *syncWaiter { return l.syncWaits }, (*syncWaiter).reclaim)
	serve(s, proto.RepairNowCall, func(l *Leader) *repairer { return l.repairer }, (*repairer).repairNow)
	serve(s, proto.DrainCall, func(l *Leader) *drainer { return l.drainer }, (*drainer).drain)

	toRetirer := func(l *Leader) *retirer { return l.retirer }
	serve(s, proto.LeaveCall, toRetirer, (*retirer).leave)
	serve(s, proto.ForgetCall, toRetirer, (*retirer).forget)

	toStatus := func(l *Leader) *statusServer { return l.status }
	serve(s, proto.StatusCall, toStatus, (*statusServer).status)
	serve(s, proto.AuditCall, toStatus, (*statusServer).audit)
	serve(s, proto.OverviewCall, toStatus, (*statusServer).overview)
	serve(s, proto.SearchCall, toStatus, (*statusServer).search)
}

// serve has a part of the current Leader answer a call from registered nodes. The handler is
// entered with no lock held.
func serve[Part, Req, Rep any](s *Server, call proto.SessionMethod[Req, Rep], part func(*Leader) Part, handle func(Part, sessions.Caller, Req) (Rep, error)) {
	call.Handle(s.cfg.Endpoint, func(req proto.InEpoch[Req]) (reply Rep, err error) {
		l, err := s.leader()
		if err != nil {
			return reply, err
		}
		caller, err := l.sessions.Caller(req.Epoch)
		if err != nil {
			return reply, err
		}
		return handle(part(l), caller, req.Body)
	})
}
