package write

// CloseEvidence is what the mount knows of the programs that have a Writer open.
type CloseEvidence interface {
	// Released reports whether the kernel has let go of the open file, even if
	// Writer.Close is yet to be called.
	Released() bool
	// Exiting reports whether the process that closed it last is in mid-exit. The
	// kernel then flushes all of the process's files before it releases any.
	Exiting() bool
	// MayBeInClose reports whether that process may not have returned from its close yet.
	MayBeInClose() bool
	// HoldsLocks reports whether the process that wrote through it last may have an fcntl lock on any file.
	HoldsLocks() bool
	// Failure says why a put that has ended must not be published, if that is so. It
	// is told whether the put still has the bytes of its last flush.
	Failure(asFlushed bool) error
	// Close comes when the writer has left its draft, which a mapping can put off.
	Close()
}

// inProcess is the CloseEvidence of a writer that the node's own process uses.
type inProcess struct{}

func (inProcess) Released() bool     { return false }
func (inProcess) MayBeInClose() bool { return false }
func (inProcess) HoldsLocks() bool   { return false }
func (inProcess) Exiting() bool      { return false }
func (inProcess) Failure(bool) error { return nil }
func (inProcess) Close()             {}

// SetCloseEvidence must come before any other use of the writer.
func (w *Writer) SetCloseEvidence(o CloseEvidence) { w.evidence = o }
