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
var stderrLog = &rotatingLog{file: os.Stderr}

// newLogger returns the node's logger. It becomes the default, so that it also gets what
// libraries log.
func newLogger() *slog.Logger {
	slog.SetDefault(slog.New(slog.NewTextHandler(&timeoutWriter{to: stderrLog}, nil)))
	return slog.Default()
}

// rotatingLog bounds the log by copying it aside and truncating it. Log libraries rotate
// by renaming, which would leave standard error, and so the runtime's report of a crash,
// going to the old file.
type rotatingLog struct {
	mu    sync.Mutex
	file  *os.File
	path  string // "" while the file is not the node's own
	early []byte // what was logged before setPath, which starts the node's own log
}

// setPath says that l.file is now the node's own log, which is at path and open for
// appending.
func (l *rotatingLog) setPath(path string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.path = path
	_, _ = l.file.Write(l.early) // whoever started the node has already seen these lines
	l.early = nil
}

func (l *rotatingLog) Write(line []byte) (int, error) {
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

func (l *rotatingLog) keepOld() error {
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
