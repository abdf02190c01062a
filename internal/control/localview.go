package control

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

const (
	// LocalViewAttribute is the extended attribute of any directory that holds a LocalView.
	// An ioctl would need an open, and so a permission check that waits for the master.
	// The kernel makes no such check for an attribute in "system.".
	LocalViewAttribute = "system.blockfs.node"
	// maxAttributeSize is the kernel's XATTR_SIZE_MAX.
	maxAttributeSize = 64 << 10
)

// LocalView is what a node knows without asking a master.
type LocalView struct {
	Registered bool // the node is in touch with a leading master
	Self       block.NodeID
	// Nodes lists the nodes that gossip sees: this one, the masters, then the rest. It has only
	// the first of them if they do not all fit; LiveNodes counts them all.
	Nodes     []block.Node
	LiveNodes int
	Failures  []Failure // the latest, oldest first
}

// Encode leaves out the last nodes and the oldest failures, until the rest fits in an attribute.
func (v LocalView) Encode() ([]byte, error) {
	for {
		encoded, err := codec.Marshal(v)
		switch {
		case err != nil || len(encoded) <= maxAttributeSize:
			return encoded, err
		case len(v.Nodes) > len(v.Failures):
			v.Nodes = v.Nodes[:len(v.Nodes)*3/4]
		default:
			v.Failures = v.Failures[len(v.Failures)/4+1:]
		}
	}
}

// WithoutMaster finds the first blockfs mount on the way to a path, and returns its node's
// view if that has no master. It looks up no name in the mount, since that would wait for one.
func WithoutMaster(path string) (view LocalView, found bool, err error) {
	absolute := path
	if !filepath.IsAbs(path) {
		dir, err := unix.Getwd() // os.Getwd would stat it
		if err != nil {
			return view, false, nil
		}
		absolute = dir + "/" + path
	}
	value := make([]byte, maxAttributeSize)
	reached, ahead := "/", strings.Split(absolute, "/")
	for links := 0; len(ahead) > 0 && links <= maxLinks; {
		next := filepath.Join(reached, ahead[0])
		ahead = ahead[1:]
		if target, err := os.Readlink(next); err == nil {
			if filepath.IsAbs(target) {
				reached = "/"
			}
			ahead, links = append(strings.Split(target, "/"), ahead...), links+1
			continue
		}
		reached = next
		size, err := unix.Lgetxattr(reached, LocalViewAttribute, value)
		if err != nil { // either this is not blockfs, or the command will meet the error and report it
			continue
		}
		if view, err = codec.Unmarshal[LocalView](value[:size]); err != nil {
			return view, false, fmt.Errorf("%q: its node runs another version: %w", path, err)
		}
		return view, !view.Registered, nil
	}
	return LocalView{}, false, nil
}
