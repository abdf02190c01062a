package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/blockfs/blockfs/internal/bench"
)

const (
	overload       = 4  // the working set under pressure, in memory budgets
	pressureBlocks = 64 // in that working set
	hugeSize       = 1 << 30
)

// allSuites lists every workload and goal, in the tables' order.
func allSuites(o options, source string) []suite {
	large, small := slices.Repeat([]int{int(o.LargeSize)}, o.LargeCount), slices.Repeat([]int{int(o.SmallSize)}, o.SmallCount)
	medium := max(int(o.LargeSize)/2, 1)
	tr := tree{source, "`" + filepath.Join("go/src", o.Subtree) + "`"}
	suites := []suite{
		smallSuite(small),
		copiesSuite("copies", small, blocksPerSecond),
		tr.tarSuite(),
		tr.gitSuite(),
		tr.copySuite(),
		clientsSuite(o.Operations, oneDirectory),
		clientsSuite(o.Operations, ownDirectories),
		epochSuite(slices.Repeat([]int{int(o.SmallSize)}, o.Samples), o.FillTime),
		largeSuite(large, o.Link),
		buildSuite(o.Packages),
		sqliteSuite(o.Transactions),

		memorySuite(large),
		copiesSuite("largecopies", large, mibPerSecond),
		callsSuite(medium, 4*kib),
		callsSuite(medium, 64*kib),
		pressureSuite(int(o.Budget)),
	}
	for _, size := range o.Sizes {
		suites = append(suites, sweepSuite(int(size), max(1, min(medium/int(size), o.SmallCount/3))))
	}
	return append(suites,
		orderSuite(medium, mib, "reverse", slices.Reverse),
		orderSuite(medium, mib, "shuffled", shuffle),
		orderSuite(medium, 64*kib, "shuffled", shuffle),
	)
}

// describe says what blocks of one size are, such as "2 × 192 MiB".
func describe(sizes []int) string { return formatCount(len(sizes)) + " × " + formatSize(sizes[0]) }

func formatSize(size int) string {
	if size%kib != 0 {
		return formatCount(size) + " B"
	}
	return strings.Replace(humanize.IBytes(uint64(size)), ".0", "", 1)
}

func largeSuite(sizes []int, l link) suite {
	const u = mibPerSecond
	plain := pass(u, withoutFUSE, l.copyPlain).as("plain TCP")
	line := yardstick{name: plain.name, among: []contestantName{backing}, workload: plain.name}
	localRead := yardstick{name: "backing", among: []contestantName{backing}, workload: "local read"}
	remote := read(u, onB).as("first remote read")
	remote.runFloor = pass(u, onB, l.copyEncrypted).run
	handlers := goal{noPassthrough, noDelay, betterPeer, 1}
	return suite{name: "large", title: describe(sizes), sizes: sizes, workloads: []workload{
		write(u, bench.CallSize).as("write").must(5, 5).mustOn(noDelay, 0, backingFilesystem).with(handlers),
		read(u, onA).as("local read").mustOn(noDelay, 0.9, backingFilesystem).mustOn(delayed, 0.9, backingFilesystem).with(handlers),
		remote.must(2.3, 0).mustOn(noDelay, 0, line).mustOn(delayed, 0.9, line).with(handlers),
		read(u, onB).as("re-read").mustOn(noDelay, 0.9, localRead).mustOn(delayed, 0.9, localRead).with(handlers),
		readWith(u, onA, bench.ReadMapped).as("mmap").mustOn(noDelay, 0.9, backingFilesystem),
		workload{name: "random 4 KiB reads", unit: readsPerSecond, run: readRandomPages}.mustOn(noDelay, 0.9, backingFilesystem),
		plain,
	}}
}

func memorySuite(sizes []int) suite {
	return suite{name: "memory", title: describe(sizes) + ", MEMORY_ONLY", sizes: sizes, level: memoryOnly, workloads: []workload{
		write(mibPerSecond, bench.CallSize).as("write").mustOn(noDelay, 2, yardstick{name: "/dev/shm", among: []contestantName{devShm}}),
		read(mibPerSecond, onA),
	}}
}

func copiesSuite(name string, sizes []int, u unit) suite {
	small := sizes[0] < mib
	return suite{name: name, title: describe(sizes) + ", two copies", sizes: sizes, level: twoCopies, keep: small, workloads: []workload{
		write(u, bench.CallSize).as("write").must(2, 2),
		{place: onB, run: verifyBlocks},
	}}
}

func callsSuite(size, perCall int) suite {
	return suite{name: "calls", title: formatSize(size) + " in " + formatSize(perCall) + " calls", sizes: []int{size}, workloads: []workload{
		write(mibPerSecond, perCall).as("write").mustOn(noDelay, 2, betterPeer),
		read(mibPerSecond, onA),
	}}
}

func smallSuite(sizes []int) suite {
	const u = blocksPerSecond
	return suite{name: "small", title: describe(sizes), sizes: sizes, workloads: []workload{
		write(u, bench.CallSize).as("write").must(2, 2),
		read(u, onA).as("local read").must(2.5, 4),
		read(u, onB).as("first remote read").must(2.5, 4),
		read(u, onB).as("re-read").must(2.5, 4),
		remove().as("remove").must(1.3, 0.9),
	}}
}

// pressureSuite uses more blocks than fit in memory. It reads them in the order written, which is
// the worst case for LRU.
func pressureSuite(budget int) suite {
	const u = mibPerSecond
	disk := yardstick{name: "DISK_ONLY", among: []contestantName{diskOnly}}
	return suite{
		name:    "pressure",
		title:   fmt.Sprintf("%d× a budget of %s", overload, formatSize(budget)),
		sizes:   slices.Repeat([]int{max(overload*budget/pressureBlocks, 1)}, pressureBlocks),
		ownRDDs: true,
		workloads: []workload{
			write(u, bench.CallSize).as("write").mustOn(noDelay, 0.5, disk),
			read(u, onA).as("local read").mustOn(noDelay, 0.5, disk),
			read(u, onB).as("first remote read").mustOn(noDelay, 0.5, disk),
		},
	}
}

func sweepSuite(size, count int) suite {
	sizes, u := slices.Repeat([]int{size}, count), mibPerSecond
	if size < mib {
		u = blocksPerSecond
	}
	return suite{name: "sweep", title: "Sweep, " + describe(sizes), sizes: sizes, once: size >= hugeSize, workloads: []workload{
		write(u, bench.CallSize).as("write").mustOn(noDelay, 1, betterPeer),
		read(u, onA).as("local read").mustOn(noDelay, 1, betterPeer),
		read(u, onB).as("first remote read").mustOn(noDelay, 1, betterPeer),
	}}
}

func orderSuite(size, piece int, order string, reorder func([]int)) suite {
	title := fmt.Sprintf("%s in %s %s calls", formatSize(size), order, formatSize(piece))
	return suite{name: "orders", title: title, sizes: []int{size}, workloads: []workload{
		write(mibPerSecond, bench.CallSize),
		readInOrder(size, piece, reorder).as("first remote read").mustOn(noDelay, 1, betterPeer),
	}}
}
