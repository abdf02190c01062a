package store

import (
	"os"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/statedir"
)

// Draft is a former name.
//
//go:fix inline
type Draft = Writer

// Kept is a former name.
//
//go:fix inline
type Kept = KeptDraft

// MemoryTrial is a former name.
//
//go:fix inline
type MemoryTrial = MemoryProbe

// TryMemory is a former name.
//
//go:fix inline
func TryMemory(budget int64) MemoryProbe { return ProbeMemory(budget) }

// Blocks is a former name.
//
//go:fix inline
func (d Disk) Blocks() *statedir.Dir { return d.BlocksDir() }

// Keep is a former name.
//
//go:fix inline
func (w *Writer) Keep(p Provenance) error { return w.LinkForRecovery(p) }

// KeepSynced is a former name.
//
//go:fix inline
func (w *Writer) KeepSynced(p Provenance) (bool, error) { return w.SyncForRecovery(p) }

// Unkeep is a former name.
//
//go:fix inline
func (w *Writer) Unkeep() { w.RemoveRecoveryLink() }

// Lend is a former name.
//
//go:fix inline
func (w *Writer) Lend(accept func(*os.File) bool) bool { return w.OfferPassthrough(accept) }

// Overflowed is a former name.
//
//go:fix inline
func (w *Writer) Overflowed() error { return w.CheckPassthroughWrites() }

// Mapped is a former name.
//
//go:fix inline
func (w *Writer) Mapped() bool { return w.OpenForWriting() }

// Assume is a former name.
//
//go:fix inline
func (w *Writer) Assume(sums block.Sums, chunks int) { w.TrustSums(sums, chunks) }

// StepAside is a former name.
//
//go:fix inline
func (w *Writer) StepAside() error { return w.MoveToTempName() }

// Span is a former name.
//
//go:fix inline
func (w *Writer) Span(offset int64, length int) []byte { return w.MapRange(offset, length) }

// Lendable is a former name.
//
//go:fix inline
func (r *Reader) Lendable() bool { return r.TryPassthrough() }

// Condemned is a former name.
//
//go:fix inline
func (r *Reader) Condemned() bool { return r.FoundCorrupt() }

// Kept is a former name.
//
//go:fix inline
func (s *Store) Kept() []KeptDraft { return s.KeptDrafts() }

// MayKeep is a former name.
//
//go:fix inline
func (s *Store) MayKeep(file block.Ino) bool { return s.MayHaveKeptDraft(file) }

// Resume is a former name.
//
//go:fix inline
func (s *Store) Resume(k KeptDraft, spec Spec) (*Writer, error) { return s.ResumeKept(k, spec) }

// Settle is a former name.
//
//go:fix inline
func (s *Store) Settle() { s.AwaitDeletions() }

// Shelved is a former name.
//
//go:fix inline
func (s *Store) Shelved() []block.VersionID { return s.Quarantined() }

// DropShelved is a former name.
//
//go:fix inline
func (s *Store) DropShelved(ids ...block.VersionID) { s.DropQuarantined(ids...) }

// Reconsider is a former name.
//
//go:fix inline
func (s *Store) Reconsider(id block.VersionID) { s.RestoreQuarantined(id) }

// Return is a former name.
//
//go:fix inline
func (s *Store) Return(size int64) { s.Unreserve(size) }

// Evictions is a former name.
//
//go:fix inline
func (s *Store) Evictions() uint64 { return s.DroppedReplicas() }
