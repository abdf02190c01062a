package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"github.com/blockfs/blockfs/test/harness"
)

// transactionPause is spent in the middle of each transaction, so that some faults strike there.
const transactionPause = 50 * time.Millisecond

//go:embed database.py
var sqliteProgram string

// sqlite is a process that runs database.py, for one caller at a time. Locks
// belong to processes, so each writer and each reader has its own.
type sqlite struct {
	requests *json.Encoder
	replies  *json.Decoder
}

type sqliteRequest struct {
	Call    string  `json:"call"`
	Path    string  `json:"path,omitempty"`
	Journal string  `json:"journal,omitempty"`
	Serial  int     `json:"serial,omitempty"`
	Pause   float64 `json:"pause,omitempty"`
	Audit   bool    `json:"audit,omitempty"`
}

func startSQLite() (*sqlite, error) {
	p, err := harness.StartHelper(exec.Command("python3", "-c", sqliteProgram))
	return &sqlite{json.NewEncoder(p), json.NewDecoder(p)}, err
}

func (s *sqlite) call(request sqliteRequest) ([]int, error) {
	var reply struct {
		Serials        []int
		Failure, Wrong string
	}
	err := s.requests.Encode(request)
	if err == nil {
		err = s.replies.Decode(&reply)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the process that runs SQLite has ended: %w", err)
	case reply.Wrong != "":
		return nil, violation{errors.New(reply.Wrong)}
	case reply.Failure != "": // "malformed" is no violation either, since SQLite also says that after EIO
		return nil, fmt.Errorf("SQLite: %s", reply.Failure)
	}
	return reply.Serials, nil
}

// database is an SQLite database with one record to a transaction.
type database struct {
	path    string // within a mount
	journal string // its journal_mode
	writer  *sqlite
	readers []*sqlite // by node
}

func (d *database) create(at *node) error {
	for _, suffix := range []string{"", "-journal", "-wal", "-shm"} {
		if err := os.Remove(at.Path(d.path + suffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return d.tellWriter(sqliteRequest{Call: "create", Path: at.Path(d.path), Journal: d.journal})
}

func (d *database) open(at *node) error {
	return d.tellWriter(sqliteRequest{Call: "open", Path: at.Path(d.path)})
}

func (d *database) write(serial int) error {
	return d.tellWriter(sqliteRequest{Call: "write", Serial: serial, Pause: transactionPause.Seconds()})
}

func (d *database) close() error { return d.tellWriter(sqliteRequest{Call: "close"}) }

func (d *database) tellWriter(request sqliteRequest) error {
	_, err := d.writer.call(request)
	return err
}

func (d *database) read(at *node, mode readMode) ([]int, error) {
	return d.readers[at.index].call(sqliteRequest{Call: "read", Path: at.Path(d.path), Audit: mode == inAudit})
}
