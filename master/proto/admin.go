package proto

import "github.com/blockfs/blockfs/internal/block"

// Calls behind the commands that check and change a cluster.
var (
	// AuditCall checks the catalog, and counts each block's copies.
	AuditCall = SessionMethod[None, Audit]{Name: "master.audit"}
	// RepairNowCall starts every repair that is waiting for a node to restart, or
	// for its next attempt.
	RepairNowCall = SessionMethod[None, None]{Name: "master.repair-now"}
	// DrainCall starts or continues to empty the named node.
	DrainCall = SessionMethod[string, DrainProgress]{Name: "master.drain"}
	// ForgetCall gives up on the named node, which is away.
	ForgetCall = SessionMethod[string, None]{Name: "master.forget"}
)

// BackupStream is the stream on which the leader sends a backup: first its length,
// and then a snapshot of the catalog, compressed with S2.
const BackupStream = "master.backup"

// DrainProgress is how far a drain has got.
type DrainProgress struct {
	Node           block.Node
	Blocks, Drafts int  // how many still depend on the node
	Done           bool // the node can stop
}

// Audit is a Census that names what is wrong. Paths are from the top of a mount.
type Audit struct {
	Census
	CatalogFault string   `json:"catalog_fault,omitempty"`
	LostPaths    []string `json:"lost_paths"`
	// Short counts the under-replicated blocks, except those for which the cluster
	// has too few nodes.
	Short      int      `json:"short"`
	ShortPaths []string `json:"short_paths"`
}

// FsckReport is the leader's Audit, together with each node's check of its copies.
type FsckReport struct {
	Audit
	Checked      int           `json:"copies_checked"`
	Damaged      int           `json:"damaged"`
	DamagedPaths []DamagedCopy `json:"damaged_paths"`
	Unchecked    []string      `json:"unchecked"` // the nodes that could not be checked, and why
}

// DamagedCopy is a copy that failed its check, and is no longer used.
type DamagedCopy struct {
	Path string `json:"path"`
	Node string `json:"node"`
}

// Add counts some copies that a node has checked, and those of them that failed.
func (r *FsckReport) Add(holder block.Node, checked int, damaged []string) {
	r.Checked += checked
	for _, path := range damaged {
		r.Damaged++
		if r.Damaged <= MaxListedPaths {
			r.DamagedPaths = append(r.DamagedPaths, DamagedCopy{path, holder.Name})
		}
	}
}
