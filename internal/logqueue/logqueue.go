// Package logqueue keeps a log that cannot be written, as on a disk that hangs, from
// holding up whoever logs.
package logqueue

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	// maxWait is how long a caller waits for its record to be written.
	maxWait = 100 * time.Millisecond
	// maxOverdue is how many records may still be waiting after that. More are dropped.
	maxOverdue = 256
)

type handler struct {
	slog.Handler
	overdue *atomic.Int32 // shared by all the handlers of one log
}

// New returns a handler that passes records to another, and waits only briefly for it.
func New(to slog.Handler) slog.Handler { return handler{to, new(atomic.Int32)} }

func (h handler) Handle(ctx context.Context, record slog.Record) error {
	wait := maxWait
	if overdue := h.overdue.Load(); overdue >= maxOverdue {
		return nil
	} else if overdue > 0 {
		wait = 0
	}
	record = record.Clone()
	written, abandoned := make(chan error), make(chan struct{})
	go func() {
		select {
		case written <- h.Handler.Handle(ctx, record):
		case <-abandoned:
			h.overdue.Add(-1)
		}
	}()
	select {
	case err := <-written:
		return err
	case <-time.After(wait):
		h.overdue.Add(1)
		close(abandoned)
		return nil
	}
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.overdue}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.overdue}
}
