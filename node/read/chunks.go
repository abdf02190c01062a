package read

// chunksPerRequest bounds how many chunks one request asks a source for.
const chunksPerRequest = 4

// chunkTable says which chunks of a fetch are in its copy, and which are on their way.
// It does no I/O, and has no lock of its own.
type chunkTable struct {
	present []bool
	missing int
	loading map[int]chan struct{} // each is closed when its load ends, well or badly
}

// chunkRun is consecutive chunks.
type chunkRun struct{ first, count int }

func newChunkTable(chunks int) chunkTable {
	return chunkTable{present: make([]bool, chunks), missing: chunks}
}

// startLoading marks the chunks from first on as loading, for the caller to load. The
// run stops before limit, and before a chunk that is present or loading, so it may be empty.
func (t *chunkTable) startLoading(first, limit int) chunkRun {
	if t.loading == nil {
		t.loading = map[int]chan struct{}{}
	}
	run := chunkRun{first: first}
	for chunk := first; chunk < limit && run.count < chunksPerRequest && !t.present[chunk] && t.loading[chunk] == nil; chunk++ {
		t.loading[chunk] = make(chan struct{})
		run.count++
	}
	return run
}

func (t *chunkTable) markPresent(chunk int) {
	t.present[chunk] = true
	t.missing--
}

// endLoading wakes those who wait for a chunk. If it is not present, one of them loads it.
func (t *chunkTable) endLoading(chunk int) {
	close(t.loading[chunk])
	delete(t.loading, chunk)
}
