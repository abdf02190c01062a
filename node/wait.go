package node

import "context"

// impatient returns a context under which a call does not wait for another writer.
func impatient() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}
