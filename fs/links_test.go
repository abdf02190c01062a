package fs

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

func (f fixture) tryLink(inode uint64, name string) (out fuse.EntryOut, status fuse.Status) {
	status = f.Link(nil, &fuse.LinkIn{InHeader: *f.header(fuse.FUSE_ROOT_ID), Oldnodeid: inode}, name, &out)
	return out, status
}

func TestALinkPastTheLimitOrToARemovedFileFails(t *testing.T) {
	f := newFixture(t)
	inode := f.put("f", "hello")
	for links := 2; links <= catalog.MaxLinks; links++ {
		out, status := f.tryLink(inode, fmt.Sprint(links))
		f.ok(status)
		require.EqualValues(t, links, out.Nlink)
	}
	_, status := f.tryLink(inode, "one more")
	f.fails(syscall.EMLINK, status)

	removed := f.create("removed")
	defer removed.close()
	f.ok(f.Unlink(nil, f.header(fuse.FUSE_ROOT_ID), "removed"))
	_, status = f.tryLink(removed.inode, "back")
	f.fails(syscall.ENOENT, status)
}

func TestARenameThatLeavesNoFallbackSyncsTheMovedFile(t *testing.T) {
	for linked, wantSynced := range map[string]bool{"old": true, "new": true, "neither": false} {
		t.Run(linked, func(t *testing.T) {
			f := newFixture(t)
			inodes := map[string]uint64{"old": f.put("old", "1"), "new": f.put("new", "2"), "neither": f.put("neither", "3")}
			_, status := f.tryLink(inodes[linked], "link")
			f.ok(status)
			f.ok(f.Rename(nil, &fuse.RenameIn{InHeader: *f.header(fuse.FUSE_ROOT_ID), Newdir: fuse.FUSE_ROOT_ID}, "new", "old"))
			file, err := f.names.Lookup(t.Context(), catalog.Key{Dir: block.Root, Name: "old"})
			require.NoError(t, err)
			require.Equal(t, wantSynced, file.Synced)
		})
	}
}
