package master

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// route sends the master's calls to their handlers.
func (s *Server) route() {
	proto.DescribeCall.Handle(s.cfg.Endpoint, func(proto.None) (proto.Description, error) { return s.describe(), nil })
	proto.RegisterCall.Handle(s.cfg.Endpoint, func(req proto.RegisterRequest) (proto.RegisterReply, error) {
		m, err := s.leader()
		if err != nil {
			return proto.RegisterReply{}, err
		}
		return m.register(req)
	})
	s.cfg.Endpoint.HandleStream(proto.BackupStream, s.sendBackup)

	serve(s, proto.HeartbeatCall, (*Master).heartbeat)
	serve(s, proto.LeaveCall, (*Master).leave)
	serve(s, proto.LookupCall, (*Master).lookup)
	serve(s, proto.ListCall, (*Master).list)
	serve(s, proto.ListEachCall, (*Master).listEach)
	serve(s, proto.ChangeCall, (*Master).change)
	serve(s, proto.ClaimCall, (*Master).claim)
	serve(s, proto.WatchClaimsCall, (*Master).watchClaims)
	serve(s, proto.CheckSyncedCall, (*Master).checkSynced)
	serve(s, proto.PrepareCall, (*Master).prepare)
	serve(s, proto.ResolveCall, (*Master).settle)
	serve(s, proto.LockCall, (*Master).lock)
	serve(s, proto.ReadyLocksCall, (*Master).readyLocks)
	serve(s, proto.TestLockCall, (*Master).testLock)
	serve(s, proto.LocateCall, (*Master).locate)
	serve(s, proto.VersionsCall, (*Master).versions)
	serve(s, proto.WatchCall, (*Master).watch)
	serve(s, proto.JoinSwarmCall, (*Master).joinSwarm)
	serve(s, proto.LeaveSwarmCall, (*Master).leaveSwarm)
	serve(s, proto.AwaitPinsCall, (*Master).awaitPins)
	serve(s, proto.PlaceCall, (*Master).place)
	serve(s, proto.RemoveEvictedCall, (*Master).tidyEvictions)
	serve(s, proto.SyncCall, (*Master).sync)
	serve(s, proto.ReclaimCall, (*Master).reclaim)
	serve(s, proto.StatusCall, (*Master).status)
	serve(s, proto.AuditCall, (*Master).audit)
	serve(s, proto.OverviewCall, (*Master).overview)
	serve(s, proto.SearchCall, (*Master).search)
	serve(s, proto.RepairNowCall, (*Master).hurry)
	serve(s, proto.DrainCall, (*Master).drain)
	serve(s, proto.ForgetCall, (*Master).forget)
}

// serve runs a handler for registered callers. The handler is entered with
// Master.mu held, and must return with it held.
func serve[Req, Rep any](s *Server, call proto.SessionMethod[Req, Rep], handle func(*Master, *session, Req) (Rep, error)) {
	call.Handle(s.cfg.Endpoint, func(req proto.InEpoch[Req]) (reply Rep, err error) {
		m, err := s.leader()
		if err != nil {
			return reply, err
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		caller := m.epochs[req.Epoch]
		if caller == nil {
			return reply, block.ErrUnregistered
		}
		return handle(m, caller, req.Body)
	})
}
