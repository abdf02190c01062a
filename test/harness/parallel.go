package harness

import (
	"errors"
	"sync"
	"sync/atomic"
)

// InParallel makes the calls numbered 0 to calls-1. Worker w makes those with
// n%workers == w, in order. Once a call has failed, no worker starts another.
func InParallel(workers, calls int, call func(n int) error) error {
	var (
		running sync.WaitGroup
		failed  atomic.Bool
	)
	errs := make([]error, workers)
	for w := range workers {
		running.Go(func() {
			for n := w; n < calls && !failed.Load(); n += workers {
				if err := call(n); err != nil {
					errs[w] = err
					failed.Store(true)
				}
			}
		})
	}
	running.Wait()
	return errors.Join(errs...)
}
