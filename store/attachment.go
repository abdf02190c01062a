package store

import (
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/aside"
	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/kept"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/passthrough"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// attachment is one volume while it is in service: its real files, the index's record of
// it, and the parts of the store that there is one of for each volume. It is the
// index.Device of that record.
type attachment struct {
	*volume.Volume
	record  *index.Volume
	meter   *meter
	monitor *passthrough.Monitor

	// Only a disk uses these.
	keptDrafts kept.Set
	aside      *aside.Dirs
}

// attach joins a volume to the record that newRecord makes for it.
func attach(x *index.Index, del *deleter, files *volume.Volume, fs passthrough.Filesystem, newRecord func(index.Device) *index.Volume) *attachment {
	a := &attachment{Volume: files}
	a.record = newRecord(a)
	a.meter = &meter{index: x, record: a.record, files: files}
	a.monitor = passthrough.NewMonitor(passthrough.Config{Files: files, Filesystem: fs, Index: x, Record: a.record, Meter: a.meter, Deleter: del})
	return a
}

// attachmentOf leads from the index's record of a volume to the real one.
func attachmentOf(record *index.Volume) *attachment { return record.Device().(*attachment) }

func (a *attachment) pathOf(name layout.Name) volume.Path { return a.Path(name.String()) }

func (a *attachment) close() error {
	a.monitor.Close()
	return a.Close()
}

func pathOf(c index.Copy) volume.Path { return attachmentOf(c.File.Volume()).pathOf(c.Name) }

// infoOf turns what stat(2) has said into what the index needs.
func infoOf(st *unix.Stat_t) index.FileInfo {
	return index.FileInfo{Stamp: index.Stamp{Inode: st.Ino, Size: st.Size, Modified: st.Mtim.Nano()}, Footprint: volume.Footprint(st)}
}
