package master

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
)

const (
	heartbeatInterval = 250 * time.Millisecond
	// leaseTerm is how long a node may trust its cache after sending a heartbeat.
	leaseTerm = time.Second
	// clockDrift is how much longer the master waits, in case its clock runs faster.
	clockDrift = leaseTerm / 50
	// deadAfter is the silence that ends a session even if gossip says nothing.
	deadAfter = 4 * time.Second
	// pollWait is the longest that a call waits for its turn before it answers
	// block.ErrBusy, which lets the caller notice an interrupt.
	pollWait = 250 * time.Millisecond
	// callTimeout leaves a call room to wait out one lease.
	callTimeout = 4 * leaseTerm
	// surveyTimeout is for a call that looks at every block.
	surveyTimeout = time.Minute

	// These keep each message well within wire.MaxFrame.
	maxCopiesPerCall = 1 << 16
	versionsPerCall  = 256
	dirsPerCall      = 32
	maxPageWeight    = 1 << 20
)

// The master's methods, then those that it calls on nodes.
var (
	describeCall    = wire.Method[none, description]{Name: "master.describe"}
	registerCall    = wire.Method[registration, registered]{Name: "master.register"}
	heartbeatCall   = method[heartbeatRequest, heartbeatReply]{Name: "master.heartbeat"}
	leaveCall       = method[none, none]{Name: "master.leave"}
	lookupCall      = method[lookup, answer]{Name: "master.lookup"}
	listCall        = method[listing, answer]{Name: "master.list"}
	listEachCall    = method[[]block.Ino, []answer]{Name: "master.list-each"}
	changeCall      = method[changing, answer]{Name: "master.change"}
	claimCall       = method[claiming, answer]{Name: "master.claim"}
	prepareCall     = method[preparing, answer]{Name: "master.prepare"}
	settleCall      = method[settling, answer]{Name: "master.settle"}
	lockCall        = method[lockRequest, none]{Name: "master.lock"}
	readyLocksCall  = method[none, []lockTicket]{Name: "master.ready-locks"}
	testLockCall    = method[Lock, Lock]{Name: "master.test-lock"}
	watchCall       = method[watching, none]{Name: "master.watch"}
	locateCall      = method[[]block.VersionID, map[block.VersionID][]Location]{Name: "master.locate"}
	joinSwarmCall   = method[block.VersionID, *block.Node]{Name: "master.join-swarm"}
	leaveSwarmCall  = method[block.VersionID, none]{Name: "master.leave-swarm"}
	awaitPinsCall   = method[none, none]{Name: "master.await-pins"}
	placeCall       = method[Placement, Peers]{Name: "master.place"}
	tidyCall        = method[none, none]{Name: "master.tidy"}
	syncCall        = method[none, none]{Name: "master.sync"}
	statusCall      = method[statusQuery, Status]{Name: "master.status"}
	watchClaimsCall = method[block.Ino, none]{Name: "master.watch-claims"}
	versionsCall    = method[[]block.VersionID, []Published]{Name: "master.versions"}
	auditCall       = method[none, Audit]{Name: "master.audit"}
	overviewCall    = method[none, Overview]{Name: "master.overview"}
	searchCall      = method[string, Matches]{Name: "master.search"}
	hurryCall       = method[none, none]{Name: "master.hurry"}
	drainCall       = method[string, Draining]{Name: "master.drain"}
	forgetCall      = method[string, none]{Name: "master.forget"}

	revokeCall = wire.Method[revocation, revoked]{Name: "node.revoke"}
	summonCall = wire.Method[uint64, none]{Name: "node.summon"}
	adoptCall  = wire.Method[adopting, []adopted]{Name: "node.adopt"}
	trimCall   = method[[]block.VersionID, none]{Name: "node.trim"}
)

// method is a call that only a registered node can make.
type method[Req, Rep any] = wire.Method[from[Req], Rep]

type from[Req any] struct {
	Epoch epoch
	Body  Req
}

// epoch identifies one registration. Once the master ends it, the node's
// leases are void and its calls are refused until it registers again.
type epoch uint64

type none struct{}
