package disks

import (
	"path/filepath"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

// Owner is the node that a disk belongs to.
type Owner struct {
	Cluster block.ClusterID `json:"cluster"`
	Node    block.NodeID    `json:"node"`
}

// ownerMarker also gives the disk's format. The release that wrote format 2 leaves a 1
// here if the disk is too full for a new marker, and uses the disk as format 2 all the same.
var ownerMarker = statedir.Marker[Owner]{Name: "disk.json", Format: 3, Oldest: 1}

// BlocksDir returns the node's own directory in a disk's, unlocked.
func BlocksDir(disk string) *statedir.Dir { return &statedir.Dir{Path: filepath.Join(disk, "blocks")} }

// takeOwnership marks a new disk as this node's, and refuses another's.
func takeOwnership(dir *statedir.Dir, self Owner) error {
	found, marked, err := ownerMarker.Read(dir)
	switch {
	case err != nil:
		return err
	case !marked:
		return ownerMarker.Write(dir, self)
	case found.Cluster != self.Cluster:
		return block.ErrRefused.Errorf("%s holds blocks of another cluster", dir.Path)
	case found.Node != self.Node:
		return errOtherNode(dir)
	}
	// A full disk must still serve its replicas. Its next start will try the upgrade again.
	if err := ownerMarker.Upgrade(dir); err != nil && block.KindOf(err) != block.ErrNoSpace {
		return err
	}
	return nil
}

// OwnerOf returns the node of a cluster that a disk belongs to, or "".
func OwnerOf(disk string, cluster block.ClusterID) (block.NodeID, error) {
	found, _, err := ownerMarker.Read(BlocksDir(disk))
	if found.Cluster != cluster {
		return "", err
	}
	return found.Node, err
}

// CheckOwner fails for a disk that a node would refuse as another's. One that cannot be
// read passes, since a node would only do without it.
func CheckOwner(disk string, node block.NodeID) error {
	if found, marked, _ := ownerMarker.Read(BlocksDir(disk)); marked && found.Node != node {
		return errOtherNode(BlocksDir(disk))
	}
	return nil
}

func errOtherNode(dir *statedir.Dir) error {
	return block.ErrRefused.Errorf("%s holds blocks of another node", dir.Path)
}
