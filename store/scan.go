package store

import (
	"path"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/blockfs/blockfs/internal/block"
)

// contents is what was found on a disk.
type contents struct {
	replicas []foundReplica
	kept     []KeptDraft
	aside    asides
}

type foundReplica struct {
	id     block.VersionID
	temp   uint32
	charge int64
}

// maxScanners is how many of a disk's directories are read at once. Each file
// takes a call, which after a reboot waits for the device.
const maxScanners = 8

// scan finds what is on a disk, and deletes its temporary files.
func (s *Store) scan(v *volume) (found contents, err error) {
	dirs, err := place{v, "."}.list()
	if err != nil {
		return found, err
	}
	parts := make([]contents, len(dirs))
	var scanners errgroup.Group
	scanners.SetLimit(maxScanners)
	for i, dir := range dirs {
		if _, err := strconv.ParseUint(dir.name, 16, 8); err == nil || dir.name == keptDir {
			scanners.Go(func() error { return s.scanDir(dir, &parts[i]) })
		}
	}
	if err := scanners.Wait(); err != nil {
		return found, err
	}
	for _, part := range parts {
		found.replicas, found.kept = append(found.replicas, part.replicas...), append(found.kept, part.kept...)
	}
	found.aside = v.measureAsides()
	return found, nil
}

func (s *Store) scanDir(dir place, found *contents) error {
	files, err := dir.list()
	if err != nil {
		return err
	}
	for _, file := range files {
		if !s.recognise(file, found) {
			s.log.Warn("ignoring a stray file", "path", file.path())
		}
	}
	return nil
}

func (s *Store) recognise(file place, found *contents) bool {
	if strings.HasSuffix(file.name, tempSuffix) {
		s.warnIf(file.remove())
		return true
	}
	if k, ok := parseKept(file); ok {
		found.kept = append(found.kept, k)
		return true
	}
	number, err := strconv.ParseUint(path.Base(file.name), 16, 64)
	replica := foundReplica{id: block.VersionID(number)}
	if file.name != fileName(replica.id, 0) {
		replica.temp = ofFormat1
	}
	if err != nil || file.name != fileName(replica.id, replica.temp) {
		return false
	}
	st, _ := file.stat() // whether it can be read is for its first use to find
	replica.charge = footprint(&st)
	found.replicas = append(found.replicas, replica)
	return true
}

// enter lists the replicas of a disk, unverified. It needs s.mu.
func (s *Store) enter(v *volume, found contents) {
	v.kept, v.aside = found.kept, found.aside
	if len(s.copies)+len(s.report.before) == 0 { // spares the maps their growth
		s.copies = make(map[block.VersionID]stored, len(found.replicas))
		s.report.before = make(map[block.VersionID]block.Copy, len(found.replicas))
	}
	for _, replica := range found.replicas {
		c := stored{blob: &blob{vol: v}, temp: replica.temp}
		s.recharge(c.blob, replica.charge)
		s.listOrShelve(replica.id, c)
	}
}
