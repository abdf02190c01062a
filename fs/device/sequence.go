package device

import "time"

const (
	// minSequence is how many requests in a row show that one thread has the mount to itself.
	minSequence = 32
	// maxQuickRelease is longer than a release takes that does not wait for another node.
	maxQuickRelease = 150 * time.Microsecond
)

// sequence counts the latest requests that have come from one thread, which waits for each
// before it makes the next. The zero value has none.
type sequence struct {
	thread uint32
	length int
}

func (s *sequence) isLong() bool { return s.length >= minSequence }
func (s *sequence) reset()       { s.length = 0 }

func (s *sequence) add(req header) {
	switch {
	case req.isRelease():
	case req.thread == s.thread && req.thread != unknownThread && !req.movesData():
		s.length++
	default:
		*s = sequence{thread: req.thread}
	}
}

// noteDuration ends the sequence after a slow release. No thread waits for a release, so the next
// request should be answered beside it.
func (s *sequence) noteDuration(req header, took time.Duration) {
	if req.isRelease() && took > maxQuickRelease {
		s.reset()
	}
}
