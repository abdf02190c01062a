package main

import (
	"fmt"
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

// allSuites lists every workload and goal, in the table's order.
func allSuites(o options, source string) []suite {
	large, small := slices.Repeat([]int{int(o.LargeSize)}, o.LargeCount), slices.Repeat([]int{int(o.SmallSize)}, o.SmallCount)
	medium := max(int(o.LargeSize)/3, 1)
	suites := []suite{
		largeSuite(large),
		memorySuite(large),
		copiesSuite(large, mibPerSecond),
		callsSuite(medium, 4*kib),
		callsSuite(medium, 64*kib),
		smallSuite(small),
		copiesSuite(small, blocksPerSecond),
		treeSuite(source, o.Subtree),
		clientsSuite(o.Operations),
		pressureSuite(int(o.Budget)),
	}
	for _, size := range o.Sizes {
		suites = append(suites, sweepSuite(int(size), max(1, min(medium/int(size), o.SmallCount/10))))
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

func largeSuite(sizes []int) suite {
	const u = mibPerSecond
	varied := func(w workload) workload { return w.also(1, noPassthrough).also(0, nonMaster, threeMasters) }
	bare := pass(u, withoutFUSE, bareCopy).as("bare copy")
	splice := yardstick{name: "sendfile to splice", among: []contestantName{backing}, workload: bare.name}
	return suite{name: "large", title: describe(sizes), sizes: sizes, workloads: []workload{
		varied(write(u, bench.CallSize).as("write").must(4, betterPeer)),
		varied(read(u, onA).as("local read").must(0.9, backingFilesystem)),
		varied(read(u, onB).as("first remote read").must(2.5, betterPeer).must(0, splice).also(1, underTLS)),
		varied(read(u, onB).as("re-read").must(0.9, yardstick{name: "backing", among: []contestantName{backing}, workload: "local read"})),
		readWith(u, onA, bench.ReadMapped).as("mmap").must(0.9, backingFilesystem),
		workload{name: "random 4 KiB reads", unit: readsPerSecond, run: readRandomPages}.must(0.9, backingFilesystem),
		bare,
	}}
}

func memorySuite(sizes []int) suite {
	return suite{name: "memory", title: describe(sizes) + ", MEMORY_ONLY", sizes: sizes, workloads: []workload{
		write(mibPerSecond, bench.CallSize).as("write").must(2, yardstick{name: "/dev/shm", among: []contestantName{devShm}}),
		read(mibPerSecond, onA),
	}}
}

func copiesSuite(sizes []int, u unit) suite {
	return suite{name: "copies", title: describe(sizes) + ", two copies", sizes: sizes, workloads: []workload{
		write(u, bench.CallSize).as("write").must(2, betterPeer),
		read(u, onB),
	}}
}

func callsSuite(size, perCall int) suite {
	return suite{name: "calls", title: formatSize(size) + " in " + formatSize(perCall) + " calls", sizes: []int{size}, workloads: []workload{
		write(mibPerSecond, perCall).as("write").must(2, betterPeer),
		read(mibPerSecond, onA),
	}}
}

func smallSuite(sizes []int) suite {
	const u = blocksPerSecond
	workloads := []workload{
		write(u, bench.CallSize).as("write"),
		read(u, onA).as("local read"),
		read(u, onB).as("first remote read"),
		read(u, onB).as("re-read"),
		remove().as("remove"),
	}
	for i, w := range workloads {
		workloads[i] = w.must(2, betterPeer).also(0, nonMaster, threeMasters)
	}
	return suite{name: "small", title: describe(sizes), sizes: sizes, workloads: workloads}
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
			write(u, bench.CallSize).as("write").must(0.5, disk),
			read(u, onA).as("local read").must(0.5, disk),
			read(u, onB).as("first remote read").must(0.5, disk),
		},
	}
}

func sweepSuite(size, count int) suite {
	sizes, u := slices.Repeat([]int{size}, count), mibPerSecond
	if size < mib {
		u = blocksPerSecond
	}
	return suite{name: "sweep", title: "Sweep, " + describe(sizes), sizes: sizes, once: size >= hugeSize, workloads: []workload{
		write(u, bench.CallSize).as("write").must(1, betterPeer),
		read(u, onA).as("local read").must(1, betterPeer),
		read(u, onB).as("first remote read").must(1, betterPeer),
	}}
}

func orderSuite(size, piece int, order string, reorder func([]int)) suite {
	title := fmt.Sprintf("%s in %s %s calls", formatSize(size), order, formatSize(piece))
	return suite{name: "orders", title: title, sizes: []int{size}, workloads: []workload{
		write(mibPerSecond, bench.CallSize),
		readInOrder(size, piece, reorder).as("first remote read").must(1, betterPeer),
	}}
}
