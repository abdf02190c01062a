package fs

import (
	"slices"
	"sync"
	"time"

	"github.com/blockfs/blockfs/fs/rights"
	"github.com/blockfs/blockfs/internal/control"
)

const (
	failureLifetime    = time.Hour // how long a failure counts as recent
	maxFailuresPerUser = 20        // so that one user cannot push out another's
	maxFailures        = 200
)

// failureLog keeps the causes of recent errors, for which users got only an errno.
type failureLog struct {
	mu   sync.Mutex
	list []control.Failure // oldest first
}

// add folds a failure into the one that it repeats, if there is one.
func (f *failureLog) add(failure control.Failure) {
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

// SeenBy gives an operator all failures. Other users get only their own, since names are private.
func (f *failureLog) SeenBy(caller rights.Caller) []control.Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.expire()
	if caller.IsOperator() {
		return slices.Clone(f.list)
	}
	return f.of(caller.UID)
}

// The methods below need f.mu.

func (f *failureLog) of(uid uint32) []control.Failure {
	return slices.DeleteFunc(slices.Clone(f.list), func(failure control.Failure) bool { return failure.UID != uid })
}

func (f *failureLog) expire() {
	f.list = slices.DeleteFunc(f.list, func(failure control.Failure) bool { return time.Since(failure.Time) > failureLifetime })
}
