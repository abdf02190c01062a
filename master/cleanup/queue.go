// Package cleanup is the leader's queue of files whose writer or last copy may be gone.
//
// The leader looks at each such file, and finishes its pending version or removes its
// name if that is needed. So it does no harm to queue a file that needs neither.
//
// The queue reads no clock and does no I/O. The leader's mutex guards it.
package cleanup

import (
	"sync"

	"github.com/blockfs/blockfs/internal/block"
)

// Queue holds the files to clean up in one term.
type Queue struct {
	files     map[block.Ino]struct{}
	evictions map[block.NodeID]*Evictions
}

// Evictions is the memory-only files whose last copy one node has evicted. They are in
// the queue too, but are listed apart because a put that evicts waits for their names to
// go, and must not wait for any other cleanup.
type Evictions struct {
	// Removing is held by whoever is working through the files, so that an empty list
	// means that they are all gone. It is taken before the leader's mutex.
	Removing sync.Mutex

	files []block.Ino
}

// New returns an empty queue.
func New() *Queue {
	return &Queue{files: map[block.Ino]struct{}{}, evictions: map[block.NodeID]*Evictions{}}
}

// Add queues a file.
func (q *Queue) Add(file block.Ino) { q.files[file] = struct{}{} }

// Remove takes a file out of the queue, if it is there.
func (q *Queue) Remove(file block.Ino) { delete(q.files, file) }

// Take empties the queue, and returns the files that it had.
func (q *Queue) Take() map[block.Ino]struct{} {
	files := q.files
	q.files = map[block.Ino]struct{}{}
	return files
}

// EvictedBy returns a node's list of evictions.
func (q *Queue) EvictedBy(node block.NodeID) *Evictions {
	if q.evictions[node] == nil {
		q.evictions[node] = &Evictions{}
	}
	return q.evictions[node]
}

// Evictions returns the lists that are not empty.
func (q *Queue) Evictions() (lists []*Evictions) {
	for _, list := range q.evictions {
		if list.Len() > 0 {
			lists = append(lists, list)
		}
	}
	return lists
}

// RemoveNode drops a node's list of evictions. Its files stay in the queue.
func (q *Queue) RemoveNode(node block.NodeID) { delete(q.evictions, node) }

// Add appends a file to the list.
func (e *Evictions) Add(file block.Ino) { e.files = append(e.files, file) }

// Len returns how many files the list has.
func (e *Evictions) Len() int { return len(e.files) }

// Next removes and returns the oldest file of a list that is not empty.
func (e *Evictions) Next() block.Ino {
	file := e.files[0]
	e.files = e.files[1:]
	return file
}
