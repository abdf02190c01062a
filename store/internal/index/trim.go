package index

// HasUntrimmed reports whether a volume has a copy that is shorter than its file.
func (x *Index) HasUntrimmed(v *Volume) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id := range x.copies.untrimmed {
		if x.copies.entries[id].file.volume == v {
			return true
		}
	}
	return false
}

// BeginTrims returns the copies on a volume that are shorter than their files, where no
// other version and no user needs the rest. The caller truncates each file to its copy's
// size, and calls EndTrim. Until then no draft can extend it.
func (x *Index) BeginTrims(v *Volume) (copies []Copy) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, size := range x.copies.untrimmed {
		e := x.copies.entries[id]
		if f := e.file; f.volume == v && f.users == 0 && len(f.versions.all()) == 1 {
			f.users, f.resizing = 1, true
			copies = append(copies, e.copy(id, size))
		}
	}
	return copies
}

// TrimOutcome says what came of an attempt to trim a file.
type TrimOutcome uint8

// The outcomes of a trim.
const (
	TrimFailed    TrimOutcome = iota // it is not tried again
	TrimPostponed                    // someone whom the index does not know still uses the file
	Trimmed
)

// TrimResult is a TrimOutcome and, for Trimmed, how the file changed.
type TrimResult struct {
	Outcome TrimOutcome
	Before  Stamp
	After   FileInfo
}

// EndTrim records the result for one of the copies that BeginTrims returned.
func (x *Index) EndTrim(c Copy, result TrimResult) {
	x.mu.Lock()
	defer x.mu.Unlock()
	f := c.File
	if result.Outcome != TrimPostponed {
		delete(x.copies.untrimmed, c.Version)
	}
	if result.Outcome == Trimmed {
		x.setCharge(f, min(f.charge, result.After.Footprint))
		x.onResidency(f, f.resident, f.charge)
		if f.verified.stamp == result.Before {
			f.verified = verifiedRange{result.After.Stamp, min(f.verified.bytes, c.Size)}
		}
	}
	f.resizing = false
	x.release(f)
}

// noteIfUntrimmed finds the files that were still to be trimmed when the node last
// stopped. The copy must have passed a check, which shows that its size is right.
func (x *Index) noteIfUntrimmed(c Copy) {
	if c.Stamp.Size > c.Size && !c.File.resizing && x.copies.has(c.Version, c.File) {
		x.copies.untrimmed[c.Version] = c.Size
	}
}
