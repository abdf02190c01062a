package read

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

const (
	// A holder that is slow is left for the next. The last one that the master still
	// thinks alive gets more time.
	firstTryTimeout = 2 * time.Second
	lastTryTimeout  = 10 * time.Second
	// A relay may have to try a holder of its own first.
	relayTimeout = 2 * firstTryTimeout
)

// sourcePool reads one version from the nodes that have it: the nearest first, and
// after each failure the next. Concurrent reads each get a source of their own.
type sourcePool struct {
	cfg     *Config
	version block.Version

	mu       sync.Mutex
	holders  holderList
	relay    *block.Node    // if set, all reads go there, until one fails
	idle     []pooledSource // each keeps the version
	busy     int
	returned sync.Cond // signals each drop of busy
}

// pooledSource is a Source, and what the pool knows of it.
type pooledSource struct {
	Source
	node    block.Node
	isRelay bool
	cutOff  context.CancelFunc // set only for a last try, whose timeout is long
}

func newSourcePool(cfg *Config, v block.Version, hints []block.NodeID) *sourcePool {
	p := &sourcePool{}
	p.init(cfg, v, hints)
	return p
}

func (p *sourcePool) init(cfg *Config, v block.Version, hints []block.NodeID) {
	p.cfg, p.version, p.holders.nodes = cfg, v, nearestLive(cfg, hints)
	p.returned.L = &p.mu
}

// readChunks delivers count chunks from first on, in order, each checked. With keep, a
// source keeps the version until release. It fails with block.ErrNotFound if the version
// is gone for good.
func (p *sourcePool) readChunks(ctx context.Context, first, count int, keep bool, deliver func(chunk int, data []byte)) error {
	next, end := first, first+count // a second source goes on where the first failed
	return p.withSource(ctx, keep, func(src pooledSource) error {
		offset := int64(next) * block.ChunkSize
		if err := src.Request(offset, min(int64(end)*block.ChunkSize, p.version.Size)-offset, keep); err != nil {
			return err
		}
		buffer := block.NewBuffer()
		defer buffer.Free()
		for ; next < end; next++ {
			offset, length := block.ChunkSpan(p.version.Size, next)
			data := buffer[:length]
			if err := src.ReadChunk(data, offset); err != nil {
				return err
			}
			if block.SumOf(data) != p.version.Sums.At(next) {
				return block.ErrCorrupt.Errorf("chunk %d from node %s does not match its checksum", next, src.node.Name)
			}
			deliver(next, data)
		}
		return nil
	})
}

// readPart fills a buffer from within one chunk. A source keeps the version until release.
func (p *sourcePool) readPart(ctx context.Context, part []byte, offset int64) error {
	return p.withSource(ctx, true, func(src pooledSource) error { return src.ReadPart(part, offset) })
}

// keep has a source keep the version until release.
func (p *sourcePool) keep(ctx context.Context) error {
	return p.withSource(ctx, true, func(src pooledSource) error { return src.Request(0, 0, true) })
}

// withSource tries a step on one source after another, until it succeeds.
func (p *sourcePool) withSource(ctx context.Context, keep bool, step func(pooledSource) error) error {
	var failure error
	for {
		src, err := p.acquire(ctx, failure)
		if err != nil {
			return err
		}
		if failure = src.try(ctx, step); failure == nil {
			p.noteSuccess(src, keep)
			if !keep {
				src.Release()
			}
			return nil
		}
		src.Abort()
		if errors.Is(failure, block.ErrCorrupt) {
			p.cfg.Peers.ReportDamage(src.node, p.version)
		}
		for _, other := range p.noteFailure(src, failure) {
			other.Abort()
		}
		if errors.Is(failure, block.ErrInterrupted) || p.cfg.Tasks.Context().Err() != nil {
			return failure
		}
	}
}

// try takes a step. Once its caller is interrupted, even a last try gets only as long as a first.
func (s pooledSource) try(ctx context.Context, step func(pooledSource) error) error {
	if s.cutOff == nil {
		return step(s)
	}
	cutOff, done, wasCut := s.cutOff, make(chan struct{}), make(chan struct{})
	defer close(done)
	defer context.AfterFunc(ctx, func() {
		select {
		case <-done:
		case <-time.After(firstTryTimeout):
			close(wasCut)
			cutOff()
		}
	})()
	err := step(s)
	select {
	case <-wasCut:
		if err != nil {
			return block.ErrInterrupted
		}
	default:
	}
	return err
}

// acquire returns a source that nobody else is using. It takes the caller's last
// failure, if there has been one.
func (p *sourcePool) acquire(ctx context.Context, failure error) (pooledSource, error) {
	for {
		if src, ok := p.take(); ok {
			return src, nil
		}
		if err := p.findHolders(ctx, failure); err != nil && !p.awaitReturn() {
			return pooledSource{}, err
		}
	}
}

// take marks a source as busy: the relay's if there is a relay, else an idle one, else
// a new one at the next holder.
func (p *sourcePool) take() (src pooledSource, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := len(p.idle) - 1
	if p.relay != nil {
		i = slices.IndexFunc(p.idle, func(src pooledSource) bool { return src.isRelay })
	}
	switch {
	case i >= 0:
		src = p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
	case p.relay != nil:
		src = pooledSource{Source: p.cfg.Peers.RelaySource(context.Background(), *p.relay, p.version, relayTimeout), node: *p.relay, isRelay: true}
	case len(p.holders.nodes) > 0:
		src = p.sourceAtNextHolder()
	default:
		return src, false
	}
	p.busy++
	return src, true
}

// sourceAtNextHolder needs p.mu.
func (p *sourcePool) sourceAtNextHolder() pooledSource {
	src := pooledSource{node: p.holders.next(p.cfg.Self)}
	ctx, timeout := context.Background(), firstTryTimeout
	if p.holders.isDownToLast() {
		ctx, src.cutOff = context.WithCancel(ctx)
		timeout = lastTryTimeout
	}
	src.Source = p.cfg.Peers.Source(ctx, src.node, p.version, timeout)
	return src
}

// awaitReturn reports whether it is worth looking for a source again. If need be it waits
// for a busy one, since that may be keeping a version that can no longer be opened.
func (p *sourcePool) awaitReturn() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case len(p.idle) > 0 || len(p.holders.nodes) > 0 || p.relay != nil:
	case p.busy > 0:
		p.returned.Wait()
	default:
		return false
	}
	return true
}

func (p *sourcePool) noteSuccess(src pooledSource, keep bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	p.returned.Broadcast()
	p.holders.isFresh = false
	if keep {
		p.idle = append(p.idle, src)
	}
}

// noteFailure stops using a source's node, and returns the idle sources that must go with it.
func (p *sourcePool) noteFailure(src pooledSource, failure error) (dropped []pooledSource) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy--
	p.returned.Broadcast()
	p.holders.remove(src.node.ID)
	if src.isRelay {
		p.relay = nil
	}
	if errors.Is(failure, block.ErrNotFound) {
		return nil // the node has dropped its copy, but still keeps it for its other sources
	}
	p.idle = slices.DeleteFunc(p.idle, func(other pooledSource) bool {
		if other.node.ID == src.node.ID {
			dropped = append(dropped, other)
		}
		return other.node.ID == src.node.ID
	})
	return dropped
}

// useRelay has chunks come from one node, which may itself be fetching, until it fails.
func (p *sourcePool) useRelay(relay *block.Node) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.relay = relay
}

// release lets the idle sources drop the version.
func (p *sourcePool) release() {
	p.mu.Lock()
	idle := p.idle
	p.idle = nil
	p.mu.Unlock()
	for _, src := range idle {
		src.Release()
	}
}
