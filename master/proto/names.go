package proto

import (
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/master/catalog"
)

// Calls that read and change the catalog.
var (
	// LookupCall returns what is at one name.
	LookupCall = SessionMethod[LookupRequest, NamesReply]{Name: "master.lookup", Pipelined: true}
	// ListCall returns one page of a directory.
	ListCall = SessionMethod[ListRequest, NamesReply]{Name: "master.list"}
	// ListEachCall returns the first page of each directory, for as many as fit in a
	// reply. A directory that cannot be listed gets an empty page with More set.
	ListEachCall = SessionMethod[[]block.Ino, []NamesReply]{Name: "master.list-each"}
	// WatchCall returns when an entry has changed, or after PollWait.
	WatchCall = SessionMethod[WatchRequest, None]{Name: "master.watch"}
	// ChangeCall applies an operation, and returns what is then at its keys.
	ChangeCall = SessionMethod[ChangeRequest, NamesReply]{Name: "master.change", Pipelined: true}
	// SyncCall makes every change so far survive a power cut.
	SyncCall = SessionMethod[None, None]{Name: "master.sync", Pipelined: true}

	// RevokeCall makes a node forget some cached names, before they change.
	RevokeCall = wire.Method[RevokeRequest, RevokeReply]{Name: "node.revoke"}
)

// AnyDir stands for all directories, where a client asks the kernel's cache about one.
const AnyDir block.Ino = 0

// LookupRequest asks what is at a name.
type LookupRequest struct {
	Key           catalog.Key
	AwaitFirstPut bool `msgpack:",omitempty"` // wait until the file's first put has ended
	Reserve       bool `msgpack:",omitempty"` // the caller may be about to create the name
}

// ListRequest asks for the names in a directory that sort after After.
type ListRequest struct {
	Dir   block.Ino
	After string
	// PresentOnly asks for no lease on the names that do not exist.
	PresentOnly bool `msgpack:",omitempty"`
}

// WatchRequest waits until an entry no longer has this Ctime.
type WatchRequest struct {
	Ino   block.Ino
	Ctime int64
}

// ChangeRequest asks for an operation on the catalog.
type ChangeRequest struct {
	Op   catalog.Op
	OpID uint64 // makes a repeated call take effect only once
	// RevokeCaller has the leader revoke the operation's names from the caller too.
	// Normally the caller invalidates its own caches.
	RevokeCaller bool `msgpack:",omitempty"`
}

// NamesReply answers every call whose result a node may cache.
type NamesReply struct {
	Names       []NameInfo
	More        bool         `msgpack:",omitempty"` // a listing has another page
	Changing    []string     `msgpack:",omitempty"` // names that are changing, which a listing may lack
	Advice      Advice       `msgpack:",omitempty"` // only in the replies to ClaimCall and PutCall
	Reservation *Reservation `msgpack:",omitempty"` // granted to the caller
}

// Entries returns the entries of a listing.
func (r NamesReply) Entries() []*catalog.Entry {
	entries := make([]*catalog.Entry, len(r.Names))
	for i, name := range r.Names {
		entries[i] = name.Entry
	}
	return entries
}

// View is an entry as a node knows it, from a reply or from its cache.
type View struct {
	*catalog.Entry
	Holders []block.NodeID // only a hint: copies come and go without notice
	// Until is when the lease on the entry ends, unless it is revoked first.
	// It is zero for an entry with no lease.
	Until time.Time
	// Busy marks a directory whose times are not leased: see NameInfo.Busy.
	Busy bool
}

// RevokeRequest takes back a node's lease on some names.
type RevokeRequest struct {
	Node  block.NodeID // the intended node: another may have its address by now
	Names []RevokedName
	// Unlist has directories in which the node is to forget that any name is absent.
	Unlist []block.Ino `msgpack:",omitempty"`
}

// RevokedName is a name that is about to change.
type RevokedName struct {
	Key catalog.Key
	// AttributesOnly marks an entry that keeps its name, so that the kernel need
	// forget only its attributes.
	AttributesOnly bool `msgpack:",omitempty"`
}

// RevokeReply confirms that neither the node nor its kernel has the names cached.
type RevokeReply struct {
	Unlisted []block.Ino   `msgpack:",omitempty"` // directories in which the node no longer knows any name to be absent
	Released []ReleasedDir `msgpack:",omitempty"`
}

// ReleasedDir is a directory of which a node has stopped caching anything.
type ReleasedDir struct {
	Dir  block.Ino
	Kept []string `msgpack:",omitempty"` // the names that its kernel may still have, without their attributes
}
