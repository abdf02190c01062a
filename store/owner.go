package store

import (
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

type owner struct {
	Cluster block.ClusterID `json:"cluster"`
	Node    block.NodeID    `json:"node"`
}

var diskMarker = statedir.Marker[owner]{Name: "disk.json", Format: 3, Oldest: 1}

// adopt marks a new disk as this node's, and refuses another's.
func adopt(dir *statedir.Dir, self owner) error {
	found, marked, err := diskMarker.Read(dir)
	switch {
	case err != nil:
		return err
	case !marked:
		return diskMarker.Write(dir, self)
	case found.Cluster != self.Cluster:
		return block.ErrRefused.Errorf("%s holds blocks of another cluster", dir.Path)
	case found.Node != self.Node:
		return errAnotherNodes(dir)
	}
	// A full disk must still serve its replicas. Its next start will try again.
	if err := diskMarker.Upgrade(dir); err != nil && block.KindOf(err) != block.ErrNoSpace {
		return err
	}
	return nil
}

// OwnerOf returns the node of a cluster that a disk belongs to, or "".
func OwnerOf(disk Disk, cluster block.ClusterID) (block.NodeID, error) {
	found, _, err := diskMarker.Read(disk.BlocksDir())
	if found.Cluster != cluster {
		return "", err
	}
	return found.Node, err
}

// CheckOwner fails for a disk that a node would refuse as another's.
func CheckOwner(disk Disk, node block.NodeID) error {
	// A disk that cannot be read is only put out of service.
	if found, marked, _ := diskMarker.Read(disk.BlocksDir()); marked && found.Node != node {
		return errAnotherNodes(disk.BlocksDir())
	}
	return nil
}

func errAnotherNodes(dir *statedir.Dir) error {
	return block.ErrRefused.Errorf("%s holds blocks of another node", dir.Path)
}
