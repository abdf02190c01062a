package main

import (
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
)

const (
	logName      = "log"
	oldLogSuffix = ".1"
	maxEarlyLog  = 1 << 20
	maxLogSize   = 8 << 20
)

// stderrLog is where a node logs.
var stderrLog = &boundedLog{file: os.Stderr}

// newLogger also takes what libraries write to the standard logger.
func newLogger() *slog.Logger {
	slog.SetDefault(slog.New(slog.NewTextHandler(&timeoutWriter{to: stderrLog}, nil)))
	return slog.Default()
}

// boundedLog copies a full log aside and empties it. The libraries rotate by
// renaming, which would send the runtime's report of a crash to the old file.
type boundedLog struct {
	mu    sync.Mutex
	file  *os.File
	path  string // "" while the file is not the node's own
	early []byte // what was logged until then, for its own to start with
}

// bound says that the file is now the one at path, open for appending.
func (l *boundedLog) bound(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.path = path
	_, _ = l.file.Write(l.early) // whoever started the node has seen it
	l.early = nil
}

func (l *boundedLog) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.path == "" && len(l.early)+len(line) <= maxEarlyLog {
		l.early = append(l.early, line...)
	}
	var rotating error
	if info, err := l.file.Stat(); err == nil && l.path != "" && info.Size()+int64(len(line)) > maxLogSize {
		// It is emptied even if it cannot be kept, as on a full disk.
		rotating = errors.Join(l.keepOld(), l.file.Truncate(0))
	}
	n, err := l.file.Write(line)
	return n, errors.Join(rotating, err)
}

func (l *boundedLog) keepOld() error {
	full, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer full.Close()
	old, err := os.OpenFile(l.path+oldLogSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(old, io.LimitReader(full, maxLogSize))
	return errors.Join(err, old.Close())
}
