package disks

import (
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/store/internal/index"
	"github.com/blockfs/blockfs/store/internal/kept"
	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// maxScanners is how many of a disk's directories are read at once. Each file
// takes a system call, which after a reboot waits for the device.
const maxScanners = 8

// Contents is what was found on a disk.
type Contents struct {
	Replicas   []index.Replica
	KeptDrafts []kept.Draft
}

// scan finds what is on a disk, and deletes its temporary files.
func scan(v *volume.Volume, log *slog.Logger) (Contents, error) {
	dirs, err := v.Path(".").List()
	if err != nil {
		return Contents{}, err
	}
	parts := make([]Contents, len(dirs))
	var scanners errgroup.Group
	scanners.SetLimit(maxScanners)
	for i, dir := range dirs {
		if layout.IsSubdir(dir.Name) || dir.Name == kept.Dir {
			scanners.Go(func() error { return parts[i].addDir(dir, log) })
		}
	}
	if err := scanners.Wait(); err != nil {
		return Contents{}, err
	}
	var all Contents
	for _, part := range parts {
		all.Replicas = append(all.Replicas, part.Replicas...)
		all.KeptDrafts = append(all.KeptDrafts, part.KeptDrafts...)
	}
	return all, nil
}

func (c *Contents) addDir(dir volume.Path, log *slog.Logger) error {
	files, err := dir.List()
	if err != nil {
		return err
	}
	for _, file := range files {
		if layout.IsTemp(file.Name) {
			if err := file.Remove(); err != nil && !volume.IsGone(err) {
				log.Warn("cannot clean up a draft", "error", err)
			}
		} else if draft, ok := kept.Parse(file); ok {
			c.KeptDrafts = append(c.KeptDrafts, draft)
		} else if name, ok := layout.ParseReplica(file.Name); ok {
			st, _ := file.Stat() // if the file cannot be read, its first reader finds out
			c.Replicas = append(c.Replicas, index.Replica{Name: name, Footprint: volume.Footprint(&st)})
		} else {
			log.Warn("ignoring a stray file", "path", file.String())
		}
	}
	return nil
}
