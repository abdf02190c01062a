// Package migrate reads a journal of format 1, which the first release wrote with
// hashicorp/raft and raft-wal, and retires its files:
//
//	log/wal-meta.db   a bbolt database: the list of segments, the journal's id, its term and vote
//	log/*.wal         the segments
//	snapshots/*/      meta.json and state.bin
//	ahead             operations that a lone master had applied, but perhaps not yet logged
//	reserve           space that was set aside
//
// Given a directory without these, that release would start an empty catalog. So every later
// journal has a marker in place of log/wal-meta.db, which that release fails to open. Renaming
// the marker over the database is also the step that completes a migration.
package migrate

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

const (
	logDir       = "log"
	databaseName = "wal-meta.db"
	snapshotsDir = "snapshots"
	aheadName    = "ahead"
	reserveName  = "reserve"

	marker = "This file keeps the first release of blockfs from opening a journal that it cannot read.\n"
)

type databaseKind int

const (
	noDatabase databaseKind = iota
	oldDatabase
	markerFile
)

func databasePath(dir string) string { return filepath.Join(dir, logDir, databaseName) }

func inspect(dir string) (databaseKind, error) {
	file, err := os.Open(databasePath(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return noDatabase, nil
	} else if err != nil {
		return 0, err
	}
	defer file.Close()
	start, err := io.ReadAll(io.LimitReader(file, int64(len(marker))))
	if string(start) == marker {
		return markerFile, err
	}
	return oldDatabase, err
}

// IsNeeded reports whether a directory holds a journal of format 1.
func IsNeeded(dir string) (bool, error) {
	kind, err := inspect(dir)
	if err != nil || kind != noDatabase {
		return kind == oldDatabase, err
	}
	snapshots, err := list(filepath.Join(dir, snapshotsDir))
	if err == nil && len(snapshots) > 0 {
		err = block.ErrCorrupt.Errorf("the journal has lost its file %s", databasePath(dir))
	}
	return false, err
}

// ReleaseReserve frees the space that the old journal had set aside, which it works without.
func ReleaseReserve(dir string) { _ = os.Remove(filepath.Join(dir, reserveName)) }

// Finish puts the marker in place, if it is not there, and then deletes any old files. A
// journal of format 1 must have been converted first.
func Finish(dir string) error {
	kind, err := inspect(dir)
	if err == nil && kind != markerFile {
		err = writeMarker(dir)
	}
	if err != nil {
		return err
	}
	// An earlier run may have been killed before it synced the marker's name.
	if err := errors.Join(statedir.SyncDir(filepath.Join(dir, logDir)), statedir.SyncDir(dir)); err != nil {
		return err
	}
	old := []string{snapshotsDir, aheadName, reserveName}
	inLog, err := list(filepath.Join(dir, logDir))
	for _, name := range inLog {
		if name != databaseName {
			old = append(old, filepath.Join(logDir, name))
		}
	}
	for _, name := range old {
		err = errors.Join(err, os.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}

func writeMarker(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, logDir), 0o700); err != nil {
		return err
	}
	return statedir.WriteFile(databasePath(dir), []byte(marker))
}

// list returns the names in a directory, which need not exist.
func list(dir string) (names []string, _ error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names, err
}

func errDamaged(path, how string) error {
	return block.ErrCorrupt.Errorf("%s is damaged: %s", path, how)
}
