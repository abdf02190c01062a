package main

import (
	"bytes"
	"fmt"
	"io"
	"sync"
	"time"
)

// logTimeout is how long a line may hold up whoever logs it.
const logTimeout = 200 * time.Millisecond

// timeoutWriter keeps a log on a hung disk, or a pipe that nobody reads, from stopping
// the node. It leaves a slow write to finish alone, and drops the lines that come meanwhile.
type timeoutWriter struct {
	to io.Writer

	mu      sync.Mutex
	writing chan struct{} // closed when the last write has ended; nil before the first
	dropped int
}

func (w *timeoutWriter) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writing != nil {
		select {
		case <-w.writing:
		default:
			w.dropped++
			return len(line), nil
		}
	}
	text, written := bytes.Clone(line), make(chan struct{})
	if w.dropped > 0 {
		text = fmt.Appendf(nil, "level=WARN msg=\"the log was too slow, and lacks some lines\" count=%d\n%s", w.dropped, line)
	}
	w.writing, w.dropped = written, 0
	go func() {
		defer close(written)
		_, _ = w.to.Write(text) // there is nowhere to report it
	}()
	select {
	case <-written:
	case <-time.After(logTimeout):
	}
	return len(line), nil
}
