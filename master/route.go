package master

import "github.com/blockfs/blockfs/internal/block"

// route sends the master's calls to their handlers.
func (s *Server) route() {
	describeCall.Handle(s.cfg.Endpoint, func(none) (description, error) { return s.describe(), nil })
	registerCall.Handle(s.cfg.Endpoint, func(req registration) (registered, error) {
		m, err := s.leader()
		if err != nil {
			return registered{}, err
		}
		return m.register(req)
	})
	s.cfg.Endpoint.HandleStream(backupStream, s.sendBackup)

	serve(s, heartbeatCall, (*Master).heartbeat)
	serve(s, leaveCall, (*Master).leave)
	serve(s, lookupCall, (*Master).lookup)
	serve(s, listCall, (*Master).list)
	serve(s, listEachCall, (*Master).listEach)
	serve(s, changeCall, (*Master).change)
	serve(s, claimCall, (*Master).claim)
	serve(s, watchClaimsCall, (*Master).watchClaims)
	serve(s, checkSyncedCall, (*Master).checkSynced)
	serve(s, prepareCall, (*Master).prepare)
	serve(s, settleCall, (*Master).settle)
	serve(s, lockCall, (*Master).lock)
	serve(s, readyLocksCall, (*Master).readyLocks)
	serve(s, testLockCall, (*Master).testLock)
	serve(s, locateCall, (*Master).locate)
	serve(s, versionsCall, (*Master).versions)
	serve(s, watchCall, (*Master).watch)
	serve(s, joinSwarmCall, (*Master).joinSwarm)
	serve(s, leaveSwarmCall, (*Master).leaveSwarm)
	serve(s, awaitPinsCall, (*Master).awaitPins)
	serve(s, placeCall, (*Master).place)
	serve(s, tidyCall, (*Master).tidyEvictions)
	serve(s, syncCall, (*Master).sync)
	serve(s, reclaimCall, (*Master).reclaim)
	serve(s, statusCall, (*Master).status)
	serve(s, auditCall, (*Master).audit)
	serve(s, overviewCall, (*Master).overview)
	serve(s, searchCall, (*Master).search)
	serve(s, hurryCall, (*Master).hurry)
	serve(s, drainCall, (*Master).drain)
	serve(s, forgetCall, (*Master).forget)
}

// serve runs a handler for registered callers. The handler is entered with
// Master.mu held, and must return with it held.
func serve[Req, Rep any](s *Server, call method[Req, Rep], handle func(*Master, *session, Req) (Rep, error)) {
	call.Handle(s.cfg.Endpoint, func(req from[Req]) (reply Rep, err error) {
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
