package main

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/bench"
)

func TestMain(m *testing.M) {
	exitIfLoader()
	m.Run()
}

// twoMounts returns a contestant whose mounts are two paths to one directory.
func twoMounts(t *testing.T, name contestantName) contestant {
	t.Helper()
	who := contestant{name: name, sharing: immediate, a: t.TempDir(), b: filepath.Join(t.TempDir(), "b"), levels: []level{twoCopies, memoryOnly}}
	for _, dir := range who.levels {
		require.NoError(t, os.Mkdir(filepath.Join(who.a, string(dir)), 0o700))
	}
	require.NoError(t, os.Symlink(who.a, who.b))
	return who
}

func contestOf(t *testing.T, contestants ...contestant) contest {
	return contest{
		contestants: contestants,
		network:     noDelay,
		rounds:      2,
		scratch:     t.TempDir(),
		quiesce:     func(int) error { return nil },
		progress:    io.Discard,
	}
}

func smallTree(t *testing.T) string {
	source := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(source, "dir"), 0o700))
	require.NoError(t, bench.WriteFile(filepath.Join(source, "dir", "file"), []byte("one\ntwo\n")))
	return source
}

var loopback = link{AddressA: "127.0.0.1"}

func TestEveryGoalGetsItsFigures(t *testing.T) {
	o := options{
		LargeSize: bench.CallSize + 1, LargeCount: 2, SmallSize: 6000, SmallCount: 3, Operations: 2, Samples: 5,
		Packages: 2, Transactions: 2, Budget: kib, Sizes: []byteSize{1}, Link: loopback,
	}
	shm := twoMounts(t, devShm)
	shm.sharing = local
	c := contestOf(t, shm, contestant{name: backing, sharing: local, a: t.TempDir()})
	for _, name := range []contestantName{blockfs, diskOnly, mooseFS, floor, noPassthrough} {
		c.contestants = append(c.contestants, twoMounts(t, name))
	}
	c.rounds = 1
	r := report{measured: results{}}
	for _, s := range allSuites(o, smallTree(t)) {
		require.NoError(t, c.run(s, r.measured))
		for _, w := range s.workloads {
			for _, g := range w.goals {
				require.Len(t, r.measured[s.titleOf(w)][g.subject], 1, "titles are distinct")
				require.Regexp(t, `\| \**\d+\.\d\d×\** \|`, r.row(s, w, g))
			}
		}
		for _, who := range c.contestants {
			left, err := filepath.Glob(filepath.Join(who.a, string(s.level), s.name+"[0-9]*"))
			require.NoError(t, err)
			require.True(t, s.keep || len(left) == 0, "%s leaves %v", s.name, left)
		}
	}
}

func TestAContestantRunsOnlyWhatTheTableNeeds(t *testing.T) {
	runs := func(s suite, who contestant) bool { return len(s.workloadsOf(who, delayed)) > 0 }
	require.True(t, runs(smallSuite([]int{1}), contestant{name: floor}))
	require.False(t, runs(smallSuite([]int{1}), contestant{name: backing}))
	require.False(t, runs(sqliteSuite(1), contestant{name: floor}), "there is no target")

	copies := copiesSuite("copies", []int{1}, blocksPerSecond)
	require.True(t, runs(copies, contestant{name: mooseFS, levels: []level{twoCopies}}))
	require.False(t, runs(copies, contestant{name: mooseFS}))
}

func TestADamagedSampleIsNoticed(t *testing.T) {
	s := epochSuite([]int{1, 1, 1}, 0)
	s.workloads = slices.Insert(s.workloads, 1, workload{run: func(t *turn) (float64, error) {
		return 0, bench.WriteFile(filepath.Join(t.a, samplesDir, sampleName(2)), []byte{^t.blocks.Parts[2][0]})
	}})
	require.ErrorIs(t, contestOf(t, twoMounts(t, blockfs)).run(s, results{}), bench.ErrWrongBytes)
}

func TestOnlyAPeerGetsFewerSamples(t *testing.T) {
	s, counts := epochSuite(slices.Repeat([]int{1}, samplesAtOnce+1), 0), map[contestantName]int{}
	s.workloads = append(s.workloads, workload{run: func(t *turn) (float64, error) {
		counts[t.who.name] = len(t.blocks.Parts)
		return 0, nil
	}})
	require.NoError(t, contestOf(t, twoMounts(t, mooseFS), twoMounts(t, blockfs)).run(s, results{}))
	require.Equal(t, map[contestantName]int{mooseFS: samplesAtOnce, blockfs: samplesAtOnce + 1}, counts)
}

func TestBlockfsLosesNoRoundsForBeingSlow(t *testing.T) {
	s, measured := smallSuite([]int{1}), results{}
	require.NoError(t, contestOf(t, twoMounts(t, blockfs), twoMounts(t, mooseFS)).run(s, measured))
	require.Len(t, measured["1 × 1 B: write"][blockfs], 2)
	require.Len(t, measured["1 × 1 B: write"][mooseFS], 1)
}

func TestABadReadCostsAContestantItsFigures(t *testing.T) {
	const size, u = bench.CallSize + 100, mibPerSecond
	readers := map[string]workload{
		"local":     read(u, onA),
		"remote":    read(u, onB),
		"mmap":      readWith(u, onA, bench.ReadMapped),
		"shuffled":  readInOrder(size, 64*kib, shuffle),
		"parallel":  {run: verifyBlocks},
		"plain TCP": pass(u, onA, loopback.copyPlain),
		"TLS":       pass(u, onA, loopback.copyEncrypted),
		"random":    {run: readRandomPages},
	}
	faults := map[string]func(block, neighbour []byte) []byte{
		"last bit":    func(b, _ []byte) []byte { return append(b[:size-1:size-1], b[size-1]^1) },
		"wrong block": func(_, neighbour []byte) []byte { return neighbour },
		"short":       func(b, _ []byte) []byte { return b[:size-50] },
	}
	for readerName, reader := range readers {
		for faultName, fault := range faults {
			t.Run(readerName+"/"+faultName, func(t *testing.T) {
				damage := workload{run: func(t *turn) (float64, error) {
					if t.who.name != blockfs {
						return 0, nil
					}
					return 0, bench.WriteFile(filepath.Join(t.a, t.blocks.Name(0)), fault(t.blocks.Parts[0], t.blocks.Parts[1]))
				}}
				s := suite{title: "s", sizes: []int{size, size}, workloads: []workload{write(u, bench.CallSize), reader.as("good"), damage, reader.as("bad").must(1, 1)}}
				measured := results{}
				require.ErrorContains(t, contestOf(t, twoMounts(t, blockfs), twoMounts(t, mooseFS)).run(s, measured), "blockfs: s: bad: ")
				require.Empty(t, measured["s: good"][blockfs])
				require.NotEmpty(t, measured["s: bad"][mooseFS])
			})
		}
	}
}

func TestADamagedTreeIsNoticed(t *testing.T) {
	for contents, want := range map[string]string{
		"one\n":      "ls does not print",
		"one\ntwe\n": "grep does not print",
		"one\ntoo\n": bench.ErrWrongBytes.Error(),
	} {
		s := tree{source: smallTree(t)}.copySuite()
		s.workloads = slices.Insert(s.workloads, 1, workload{run: func(t *turn) (float64, error) {
			return 0, bench.WriteFile(filepath.Join(t.a, treeName, "dir", "file"), []byte(contents))
		}})
		require.ErrorContains(t, contestOf(t, twoMounts(t, blockfs)).run(s, results{}), want)
	}
}

func TestPercentile(t *testing.T) {
	var values []time.Duration
	for value := range time.Duration(200) {
		values = append(values, 200-value)
	}
	require.EqualValues(t, 198, percentile(values, 99))
	require.EqualValues(t, 200, percentile(values[:16], 99))
}

func TestEverybodyGoesFirstInTurn(t *testing.T) {
	x, y, z := contestant{name: "x"}, contestant{name: "y"}, contestant{name: "z"}
	require.Equal(t, []contestant{y, z, x}, rotated([]contestant{x, y, z}, 1))
	require.Equal(t, []contestant{z, x, y}, rotated([]contestant{x, y, z}, 5))
}

func TestTheWaitForABlockIsBounded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rdd_0_0")
	synctest.Test(t, func(t *testing.T) {
		time.AfterFunc(time.Second, func() { _ = bench.WriteFile(path, nil) })
		require.NoError(t, awaitVisible(path))
		require.ErrorContains(t, awaitVisible(path+"0"), "not visible")
	})
}
