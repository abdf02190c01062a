package master

import (
	"errors"
	"flag"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later. The tests of clusters
	// mostly wait for leases, so they can all run at once.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true"), flag.Set("test.parallel", "16")); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}
