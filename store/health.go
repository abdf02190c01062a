package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// Each disk is looked at this often, and tried again if it is out of service.
	lookInterval = time.Second
	// It is written to this often, and after any call to it that fails, but with
	// a pause in between.
	probeInterval = time.Minute
	probePause    = 50 * time.Millisecond
	probeName     = "probe"
	// A disk with less room than this is called full.
	leastRoom = block.ChunkSize
)

// diskFaults are the errors that tell of the device or the filesystem.
var diskFaults = []error{unix.EIO, unix.EROFS, unix.EUCLEAN, unix.EBADMSG, unix.ENXIO, unix.ENODEV, unix.ENOTCONN, unix.ESTALE}

func isDiskFault(err error) bool {
	return slices.ContainsFunc(diskFaults, func(fault error) bool { return errors.Is(err, fault) })
}

// Problems has a line for each disk that is full, missing, failing or hung, and for
// each directory of files that have been set aside.
func (s *Store) Problems() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var lines []string
	for _, d := range s.disks {
		for _, problem := range d.problems() {
			lines = append(lines, fmt.Sprintf("disk %s: %s", d.Dir, problem))
		}
	}
	return lines
}

// problems needs Store.mu.
func (d *disk) problems() (found []string) {
	switch v := d.vol; {
	case v == nil:
		return []string{d.problem.Error()}
	case v.calls.hung():
		found = append(found, fmt.Sprintf("is hung: it has not answered for over %v", hangTimeout))
	case v.room() < leastRoom:
		found = append(found, "is full")
	case !v.hasInode() && v.cachedBytes == 0:
		found = append(found, "is full: its filesystem is out of inodes")
	}
	return append(found, d.vol.describeAsides()...)
}

// doubt has the volume probed if a call to it has failed, and returns the error.
// One failure may be one file's, so only the probe takes a disk out of service.
func (v *volume) doubt(err error) error {
	if err != nil {
		select {
		case v.doubts <- struct{}{}:
		default:
		}
	}
	return err
}

// watch takes a disk out of service when it fails, and back when it works.
func (s *Store) watch(ctx context.Context, d *disk) {
	looks, probes := time.NewTicker(lookInterval), time.NewTicker(probeInterval)
	defer looks.Stop()
	defer probes.Stop()
	for {
		doubts := d.doubts
		if d.vol == nil {
			doubts = nil
		}
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
			s.check(d, false)
		case <-probes.C:
			s.check(d, true)
		case <-doubts:
			s.check(d, true)
			time.Sleep(probePause)
		}
	}
}

func (s *Store) check(d *disk, writing bool) {
	v := d.vol
	if v == nil {
		if err := s.attach(d); err != nil {
			s.detach(d, err)
		} else {
			s.log.Info("a disk is back in service", "disk", d.Dir)
		}
		return
	}
	err := v.look()
	if err == nil && writing {
		err = v.calls.time(v.probeWrite)
		v.tryLeases()
	}
	// A process that is short of descriptors or memory has no fault to find with a disk.
	if err != nil && !errors.Is(err, unix.EMFILE) && !errors.Is(err, unix.ENFILE) && !errors.Is(err, unix.ENOMEM) {
		s.detach(d, err)
		return
	}
	s.resumeDeleting(v)
	s.trim(v)
	s.recountAsides(v)
	v.loans.sampleNow() // which measures the disk
}

// watchMemory does for the memory tier the chores that each disk's watcher does.
func (s *Store) watchMemory(ctx context.Context) {
	looks := time.NewTicker(lookInterval)
	defer looks.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-looks.C:
		}
		for _, v := range append(s.lanes.all(), s.memory) {
			s.resumeDeleting(v)
			s.trim(v)
		}
	}
}

// look finds a disk that has been removed, unmounted, mounted over or made
// read-only. It needs nothing of the device.
func (v *volume) look() error {
	marker := place{v, diskMarker.Name}
	var byPath unix.Stat_t
	held, err := marker.stat()
	if err == nil {
		err = marker.wrap("stat", unix.Stat(marker.path(), &byPath))
	}
	switch {
	case errors.Is(err, os.ErrNotExist), err == nil && (held.Dev != byPath.Dev || held.Ino != byPath.Ino):
		return errors.New("is missing: it has been removed or unmounted")
	case err != nil:
		return err
	}
	_, err = v.statfs()
	return err
}

// probeWrite takes a file through its life. A disk that is only full passes.
func (v *volume) probeWrite() error {
	probe := place{v, probeName}
	file, err := probe.open(unix.O_WRONLY | unix.O_CREAT)
	if err == nil {
		if _, err = file.WriteString(probeName); err == nil {
			err = file.Sync()
		}
		file.Close()
		if removal := probe.remove(); err == nil {
			err = removal
		}
	}
	if err != nil && block.KindOf(err) == block.ErrNoSpace {
		return nil
	}
	return err
}
