//go:build mount

package disk

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/blockfs/blockfs/test/faultfs"
)

// point identifies one disk call of a run, as the nth of its kind on its path. Counting only such
// calls lets a later run find it again, whatever the nodes do in the background.
type point struct {
	faultfs.Call
	nth int
}

// serials matches the parts of paths that differ between runs.
var serials = regexp.MustCompile(`\b[0-9a-f]{2}\b|[0-9a-f]{16}|[0-9]+`)

// fault is what happens at a point: the call fails with errno or, if that is 0, the power is cut.
type fault struct {
	point
	errno    syscall.Errno
	losesAll bool // the power cut, at the point or at the end of the run, loses all that is not synced
}

// String becomes part of a directory name. It has no comma, which separates the directories of --disk.
func (f fault) String() string {
	what := map[syscall.Errno]string{0: "cut", syscall.EIO: "EIO", syscall.ENOSPC: "ENOSPC"}[f.errno]
	if f.errno == 0 && !f.losesAll {
		what = "tear"
	}
	return fmt.Sprintf("%s_%s_%s_%d", what, f.Op, strings.ReplaceAll(f.Path, "/", ":"), f.nth)
}

func (f fault) survival() faultfs.Survival {
	if f.losesAll {
		return faultfs.KeepNone
	}
	return faultfs.KeepSome(xxh3.HashStringSeed(f.String(), *seed))
}

// alwaysTried lists the faults that are in every part, because the code easily gets them wrong.
var alwaysTried = []string{"found/EIO_lookup_a:catalog_1"}

// isSampled reports whether the fault is in the part to try. That depends only on names, so the
// parts add up to the whole sweep.
func (f fault) isSampled(scenario string) bool {
	return xxh3.HashString(scenario+f.String())%*parts == *part || slices.Contains(alwaysTried, scenario+"/"+f.String())
}

func faultsAt(points []point) (faults []fault) {
	for _, p := range points {
		faults = append(faults, fault{p, syscall.EIO, true})
		if p.Op.Allocates() {
			faults = append(faults, fault{p, syscall.ENOSPC, false})
		}
		if p.Op.Changes() {
			faults = append(faults, fault{p, 0, true}, fault{p, 0, false})
		}
	}
	return faults
}

// initialState is what a run begins with.
type initialState struct {
	secret   string
	image    faultfs.Image
	expected expectations
	serial   int
}

func emptyState(t *testing.T) initialState {
	return initialState{secret: filepath.Join(t.TempDir(), "secret"), image: faultfs.Empty(), expected: expectations{}}
}

func (o initialState) user(t *testing.T) *user {
	u := &user{machine: newMachine(t, o.secret), expected: o.expected.clone(), serial: o.serial}
	t.Cleanup(func() {
		u.powerOff()
		u.closeAll()
	})
	u.powerOn(o.image)
	return u
}

func TestSweep(t *testing.T) {
	empty := emptyState(t)
	u := empty.user(t)
	populate(u)
	populated := initialState{empty.secret, u.disk.PowerCut(faultfs.KeepAll), u.expected, u.serial}
	u.powerOff()
	for _, s := range scenarios {
		from := populated
		if s.founds {
			from = empty
		}
		t.Run(s.name, func(t *testing.T) { s.sweep(t, from) })
	}
}

func (s scenario) sweep(t *testing.T, from initialState) {
	// The first run has no fault but the power cut at its end.
	first := from.user(t)
	points := s.run(first, fault{losesAll: true})
	require.NotEmpty(t, points)
	first.powerOff()

	faults := faultsAt(points)
	faults = slices.DeleteFunc(faults, func(f fault) bool { return !f.isSampled(s.name) })
	runs, reached := 0, 0
	for _, f := range faults {
		t.Run(f.String(), func(t *testing.T) {
			if runs++; slices.Contains(s.run(from.user(t), f), f.point) {
				reached++
			}
		})
	}
	t.Logf("%d calls, %d runs, %d of which reached their fault", len(points), runs, reached)
}

// run runs the scenario with one fault, cuts the power if the fault has not, and audits the machine.
// It returns the disk calls that the steps made.
func (s scenario) run(u *user, f fault) []point {
	if !s.founds {
		u.boot()
	}
	if s.prepare != nil {
		s.prepare(u)
	}
	var (
		mu     sync.Mutex
		points []point
		counts = map[faultfs.Call]int{}
		image  faultfs.Image
	)
	disk := u.disk
	cutPower := sync.OnceFunc(func() {
		u.powerCut.Store(true)
		image = disk.PowerCut(f.survival())
	})
	disk.Intercept(func(call faultfs.Call) syscall.Errno {
		call.Path = serials.ReplaceAllString(call.Path, "N")
		mu.Lock()
		defer mu.Unlock()
		counts[call]++
		p := point{call, counts[call]}
		if points = append(points, p); p != f.point {
			return 0
		} else if f.errno == 0 {
			cutPower()
		} else {
			u.failed.Store(true)
		}
		return f.errno
	})
	s.steps(u)
	disk.Intercept(nil)
	cutPower()
	u.powerOff()
	u.closeAll()

	u.powerOn(image)
	u.audit()
	mu.Lock()
	defer mu.Unlock()
	return points
}
