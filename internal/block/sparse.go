package block

// Allocated is the version's length, less its holes. Those are its whole chunks of
// zeros, which its checksums show without reading it.
func (v Version) Allocated() int64 {
	size := v.Length()
	for chunk := range v.Sums.Len() {
		if v.IsHole(chunk) {
			size -= ChunkSize
		}
	}
	return size
}
