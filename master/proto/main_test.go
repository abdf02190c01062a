package proto

import (
	"errors"
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// These are defaults: the command line is parsed later.
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
