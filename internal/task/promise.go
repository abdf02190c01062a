package task

import "context"

// Promise is a value that is set once, later than those who need it may be running.
type Promise[T any] struct {
	value T
	ready chan struct{}
}

// NewPromise returns a promise with no value yet.
func NewPromise[T any]() *Promise[T] { return &Promise[T]{ready: make(chan struct{})} }

// Set gives the promise its value. It must be called at most once.
func (p *Promise[T]) Set(value T) {
	p.value = value
	close(p.ready)
}

// Peek returns the value, if it has been set.
func (p *Promise[T]) Peek() (value T, ok bool) {
	select {
	case <-p.ready:
		return p.value, true
	default:
		return value, false
	}
}

// Get waits for the value. It reports false if ctx ends first.
func (p *Promise[T]) Get(ctx context.Context) (value T, ok bool) {
	select {
	case <-p.ready:
		return p.value, true
	case <-ctx.Done():
		return value, false
	}
}
