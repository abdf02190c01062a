package read

import (
	"errors"
	"os"

	"github.com/blockfs/blockfs/internal/block"
)

// Nodes that read all of a large version at once form a swarm: they take its chunks
// from each other, as the master arranges them. Each relays what it has, and fetches
// what it is asked for and lacks, so that a slow reader holds up nobody.

// joinSwarm is called once a fetch looks set to take the whole version. Every call
// returns only when the master has answered the first.
func (f *fetch) joinSwarm() {
	f.joining.Do(func() {
		if f.copy == nil || f.version.Size <= WholeFetchSize || f.isComplete() {
			return
		}
		f.inSwarm.Store(true)
		if relay, err := f.cfg.Locations.JoinSwarm(f.cfg.Tasks.Context(), f.version.ID); err == nil && relay != nil {
			f.sources.useRelay(relay)
		}
	})
}

// Relay gives a peer the chunks of a fetch that is under way on this node.
type Relay struct {
	table *fetchTable
	fetch *fetch
}

// OpenRelay reports false unless this node is fetching the version as part of a swarm.
func (r *Reader) OpenRelay(id block.VersionID) (Relay, bool) {
	f, ok := r.fetches.joinIfInSwarm(id)
	return Relay{r.fetches, f}, ok
}

// Send calls send for each whole chunk of a range, as it arrives in the copy's file.
func (r Relay) Send(offset, length int64, send func(file *os.File, offset, length int64) error) error {
	f, limit := r.fetch, block.Chunks(offset+length)
	if offset < 0 || limit > f.chunkCount() {
		return block.ErrInvalid
	}
	for chunk := block.Chunks(offset); chunk < limit; chunk++ {
		f.prefetch(chunk, chunk+maxReadAhead)
		if present, err := f.ensure(f.cfg.Tasks.Context(), chunk, limit); !present {
			return errors.Join(block.ErrIO, err)
		}
		offset, length := block.ChunkSpan(f.version.Size, chunk)
		if err := send(f.copy.File(), offset, int64(length)); err != nil {
			return err
		}
	}
	return nil
}

// Close ends the relay's use of the fetch.
func (r Relay) Close() { r.table.leave(r.fetch) }
