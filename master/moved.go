package master

import (
	"context"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/client"
	"github.com/blockfs/blockfs/master/proto"
)

// Old names, until their users have taken up the new ones.

// Adoption has moved.
//
//go:fix inline
type Adoption = proto.ReplicaRequest

// Advice has moved.
//
//go:fix inline
type Advice = proto.Advice

// Audit has moved.
//
//go:fix inline
type Audit = proto.Audit

// Census has moved.
//
//go:fix inline
type Census = proto.Census

// Claim has moved.
//
//go:fix inline
type Claim = proto.Claim

// CloseQuery has moved.
//
//go:fix inline
type CloseQuery = proto.CloseQuery

// CloseState has moved.
//
//go:fix inline
type CloseState = proto.CloseState

// Collection has moved.
//
//go:fix inline
type Collection = proto.Collection

// Damaged has moved.
//
//go:fix inline
type Damaged = proto.DamagedCopy

// Draining has moved.
//
//go:fix inline
type Draining = proto.DrainProgress

// Findings has moved.
//
//go:fix inline
type Findings = proto.FsckReport

// Largest has moved.
//
//go:fix inline
type Largest = proto.Largest

// Load has moved.
//
//go:fix inline
type Load = proto.Load

// Location has moved.
//
//go:fix inline
type Location = proto.Location

// Lock has moved.
//
//go:fix inline
type Lock = proto.Lock

// LockMode has moved.
//
//go:fix inline
type LockMode = proto.LockMode

// LockOwner has moved.
//
//go:fix inline
type LockOwner = proto.LockOwner

// MasterStatus has moved.
//
//go:fix inline
type MasterStatus = proto.MasterStatus

// Matches has moved.
//
//go:fix inline
type Matches = proto.SearchResult

// NodeStatus has moved.
//
//go:fix inline
type NodeStatus = proto.NodeStatus

// Overview has moved.
//
//go:fix inline
type Overview = proto.Overview

// Peers has moved.
//
//go:fix inline
type Peers = proto.PlaceReply

// Placement has moved.
//
//go:fix inline
type Placement = proto.PlaceRequest

// Published has moved.
//
//go:fix inline
type Published = proto.PublishedVersion

// SightedCopy has moved.
//
//go:fix inline
type SightedCopy = proto.CopySummary

// Sighting has moved.
//
//go:fix inline
type Sighting = proto.BlockSummary

// Status has moved.
//
//go:fix inline
type Status = proto.Status

// SyncState has moved.
//
//go:fix inline
type SyncState = proto.SyncState

// View has moved.
//
//go:fix inline
type View = proto.View

// AnyDir has moved.
//
//go:fix inline
const AnyDir = proto.AnyDir

// DraftGone has moved.
//
//go:fix inline
const DraftGone = proto.DraftGone

// DraftOpen has moved.
//
//go:fix inline
const DraftOpen = proto.DraftOpen

// DraftUnpublished has moved.
//
//go:fix inline
const DraftUnpublished = proto.DraftUnpublished

// Exclusive has moved.
//
//go:fix inline
const Exclusive = proto.Exclusive

// Resolved has moved.
//
//go:fix inline
const Resolved = proto.Resolved

// Shared has moved.
//
//go:fix inline
const Shared = proto.Shared

// StillOpen has moved.
//
//go:fix inline
const StillOpen = proto.StillOpen

// Unlocked has moved.
//
//go:fix inline
const Unlocked = proto.Unlocked

// Client has moved.
//
//go:fix inline
type Client = client.Client

// ClientConfig has moved.
//
//go:fix inline
type ClientConfig = client.Config

// Drafts has moved.
//
//go:fix inline
type Drafts = client.Drafts

// Holdings has moved.
//
//go:fix inline
type Holdings = client.Holdings

// Mirror has moved.
//
//go:fix inline
type Mirror = client.KernelCache

// ErrLockLost has moved to package proto.
var ErrLockLost = proto.ErrLockLost

// Connect has moved.
//
//go:fix inline
func Connect(ctx context.Context, cfg client.Config) (*client.Client, error) {
	return client.Connect(ctx, cfg)
}

// ServeDrafts has moved.
//
//go:fix inline
func ServeDrafts(endpoint *wire.Endpoint, drafts client.Drafts) {
	client.ServeDrafts(endpoint, drafts)
}

// OnDuplicate has moved.
//
//go:fix inline
func OnDuplicate(endpoint *wire.Endpoint, self block.Node, stop func(block.Node)) {
	client.OnDuplicate(endpoint, self, stop)
}

// Leads has moved.
//
//go:fix inline
func Leads(ctx context.Context, endpoint *wire.Endpoint, node block.Node) (leads, alone bool) {
	return client.Leads(ctx, endpoint, node)
}
