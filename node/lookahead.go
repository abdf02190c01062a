package node

import (
	"context"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// lookahead reads the next stretch of some slow bytes while a reader who goes in
// order is busy with the last. It makes one read of them at a time.
type lookahead struct {
	bytesAt
	size int64

	mu      sync.Mutex
	end     int64 // of the last read
	current *stretch
	next    chan *stretch // nil unless one is on its way
}

type stretch struct {
	buffer     *block.Buffer
	start, end int64
}

func (p *stretch) has(offset int64) bool { return p != nil && p.start <= offset && offset < p.end }

func (p *stretch) free() {
	if p != nil {
		p.buffer.Free()
	}
}

func (l *lookahead) readAt(ctx context.Context, p []byte, offset int64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	inOrder := offset == l.end && offset > 0
	l.end = offset + int64(len(p))
	for len(p) > 0 && (l.current.has(offset) || l.advance(offset)) {
		n := copy(p, l.current.buffer[offset-l.current.start:l.current.end-l.current.start])
		p, offset = p[n:], offset+int64(n)
	}
	if len(p) == 0 {
		return nil
	}
	err := l.bytesAt.readAt(ctx, p, offset)
	if err == nil && inOrder {
		l.begin(l.end)
	}
	return err
}

// advance takes the stretch that is on its way, and reports whether it has an offset.
func (l *lookahead) advance(offset int64) bool {
	if l.next == nil {
		return false
	}
	l.current.free()
	l.current, l.next = <-l.next, nil
	if !l.current.has(offset) {
		return false
	}
	l.begin(l.current.end)
	return true
}

func (l *lookahead) begin(start int64) {
	if start == l.size {
		return
	}
	next := make(chan *stretch, 1)
	l.next = next
	go func() {
		p := &stretch{block.NewBuffer(), start, min(start+block.ChunkSize, l.size)}
		if l.bytesAt.readAt(context.Background(), p.buffer[:p.end-p.start], start) != nil {
			p.end = start // the reader will meet the failure, and report it
		}
		next <- p
	}()
}

func (l *lookahead) close() {
	if l.current.free(); l.next != nil {
		(<-l.next).free()
	}
	l.bytesAt.close()
}
