package wal

// Snapshot describes the latest snapshot. Its index is 0 if there is none.
func (l *Log) Snapshot() Snapshot { return *l.snapshot.Load() }

// Compact takes a snapshot of this log's own entries, and removes the segments that it
// covers. The entries must have been synced. A failure does not harm the log.
func (l *Log) Compact(staged *Staged) error {
	if err := l.publish(staged); err != nil {
		return err
	}
	return l.removeObsolete()
}

// Install replaces the whole log with a snapshot from a leader, durably. No Append may run
// meanwhile.
func (l *Log) Install(staged *Staged) error {
	if err := l.publish(staged); err != nil {
		return l.fail(err)
	}
	if err := l.restartAfter(staged.Position); err != nil {
		return err
	}
	_ = l.removeObsolete() // the next snapshot or Open tries again
	return nil
}

// publish makes a snapshot the latest, unless a later one has overtaken it.
func (l *Log) publish(staged *Staged) error {
	l.publishing.Lock()
	defer l.publishing.Unlock()
	if err := l.err(); err != nil || staged.Index <= l.Snapshot().Index {
		staged.Discard()
		return err
	}
	if err := staged.publish(); err != nil {
		return err
	}
	l.snapshot.Store(&staged.Snapshot)
	return nil
}

// restartAfter drops all entries, so that the next one follows a snapshot.
func (l *Log) restartAfter(snapshot Position) error {
	l.appending.Lock()
	defer l.appending.Unlock()
	l.state.HardState = stateAfter(snapshot, l.state.HardState)
	return l.startSegment(snapshot)
}

// removeObsolete removes the segments before the last one that starts within the snapshot.
// Every entry that follows the snapshot was written to that segment or a later one.
func (l *Log) removeObsolete() error {
	first := l.forgetObsolete()
	return removeIf(l.dir, func(name string) bool {
		number, isSegment := segmentNumber(name)
		return isSegment && number < first
	})
}

// forgetObsolete returns the number of the first segment that is still needed.
func (l *Log) forgetObsolete() uint64 {
	l.appending.Lock()
	defer l.appending.Unlock()
	first, covered := len(l.segments)-1, l.Snapshot().Index
	for first > 0 && l.segments[first].After.Index > covered {
		first--
	}
	l.segments = l.segments[first:]
	return l.segments[0].Number
}
