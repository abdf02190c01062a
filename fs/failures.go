package fs

import (
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/internal/control"
)

const (
	failureTerm        = time.Hour // how long one counts as recent
	maxFailuresPerUser = 20        // so that one user cannot push out another's
	maxFailures        = 200
)

// failures is the recent errors that users got only an errno for, oldest first.
type failures struct {
	mu   sync.Mutex
	list []control.Failure
}

// add folds a failure into the one that it repeats, if there is one.
func (f *failures) add(failure control.Failure) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expire()
	if i := slices.IndexFunc(f.list, failure.Repeats); i >= 0 {
		failure.Count = f.list[i].Count
		f.list = slices.Delete(f.list, i, i+1)
	}
	failure.Count, failure.Time = failure.Count+1, time.Now()
	f.list = append(f.list, failure)

	if own := f.of(failure.UID); len(own) > maxFailuresPerUser {
		f.list = slices.DeleteFunc(f.list, own[0].Repeats)
	} else if len(f.list) > maxFailures {
		f.list = slices.Delete(f.list, 0, 1)
	}
}

// seenBy gives an operator all failures. Others get their own, since names are private.
func (f *failures) seenBy(uid uint32) []control.Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.expire(); isOperator(uid) {
		return slices.Clone(f.list)
	}
	return f.of(uid)
}

func (f *failures) of(uid uint32) []control.Failure {
	return slices.DeleteFunc(slices.Clone(f.list), func(failure control.Failure) bool { return failure.UID != uid })
}

func (f *failures) expire() {
	f.list = slices.DeleteFunc(f.list, func(failure control.Failure) bool { return time.Since(failure.Time) > failureTerm })
}
