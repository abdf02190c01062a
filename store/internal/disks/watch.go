package disks

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/volume"
)

const (
	// CheckInterval is how often a disk is looked at, or tried again if it is out of service.
	CheckInterval = time.Second
	// A disk is also written to this often, and after any call to it has failed.
	probeInterval = time.Minute
	// probePause is the least time between two probes that failed calls ask for.
	probePause = 50 * time.Millisecond
)

// Service is what a Watcher asks the store to do with its disk.
type Service interface {
	// Attach opens the disk and puts it in service.
	Attach() (*volume.Volume, error)
	// Detach takes the disk out of service and closes it, or records why it is still out.
	Detach(cause error)
	// Maintain does the periodic work on a disk that has just passed a check.
	Maintain()
}

// Watcher keeps one disk in service for as long as it works.
type Watcher struct {
	dir     string
	service Service
	log     *slog.Logger
	current *volume.Volume // nil while the disk is out of service
}

// NewWatcher returns a watcher of the disk in a directory, which starts out of service.
func NewWatcher(dir string, service Service, log *slog.Logger) *Watcher {
	return &Watcher{dir: dir, service: service, log: log}
}

// Attach tries to put the disk in service. It must not be called once Run has begun.
func (w *Watcher) Attach() (err error) {
	w.current, err = w.service.Attach()
	return err
}

// Run checks the disk until the context ends.
func (w *Watcher) Run(ctx context.Context) {
	checks, probes := time.NewTicker(CheckInterval), time.NewTicker(probeInterval)
	defer checks.Stop()
	defer probes.Stop()
	for {
		var failures <-chan struct{}
		if w.current != nil {
			failures = w.current.Failures()
		}
		select {
		case <-ctx.Done():
			return
		case <-checks.C:
			w.check(checkMounted)
		case <-probes.C:
			w.check(checkWritable)
		case <-failures:
			w.check(checkWritable)
			time.Sleep(probePause)
		}
	}
}

// check applies a test to a disk in service, and tries to attach one that is not.
func (w *Watcher) check(test func(*volume.Volume) error) {
	if w.current == nil {
		if err := w.Attach(); err != nil {
			w.service.Detach(err)
		} else {
			w.log.Info("a disk is back in service", "disk", w.dir)
		}
		return
	}
	if err := test(w.current); err != nil && !isProcessShortage(err) {
		w.current = nil
		w.service.Detach(err)
		return
	}
	w.service.Maintain()
}

func checkMounted(v *volume.Volume) error { return v.CheckMounted(ownerMarker.Name) }

func checkWritable(v *volume.Volume) error {
	if err := checkMounted(v); err != nil {
		return err
	}
	err := v.ProbeWrite()
	v.TestLeases() // in case the disk was too full for that when it was opened
	return err
}

// isProcessShortage reports a lack of descriptors or memory, which says nothing about a disk.
func isProcessShortage(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM)
}
