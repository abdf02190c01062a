package main

// A workload is one timed pass over all of a suite's blocks.
type workload struct {
	name   string
	remote bool // runs on mount b
	// each is timed, for every block in order.
	each func(b *blocks, n int, path string) error
	// verify, if set, is called once the clock has stopped.
	verify func(b *blocks) error
}

var (
	write      = workload{name: "write", each: (*blocks).write}
	localRead  = workload{name: "local read", each: (*blocks).read, verify: (*blocks).verify}
	remoteRead = workload{name: "remote read", remote: true, each: (*blocks).read, verify: (*blocks).verify}
	reread     = workload{name: "re-read", remote: true, each: (*blocks).read, verify: (*blocks).verify}
	remove     = workload{name: "remove", each: (*blocks).remove}
)

// A suite is a list of workloads that run in order on the same blocks.
type suite struct {
	name      string
	blocks    *blocks
	unit      string  // of its rates
	work      float64 // in a workload: a rate is this over the seconds taken
	workloads []workload
}

func largeSuite(size, count int) suite {
	return suite{
		name:      "large",
		blocks:    newBlocks(size, count),
		unit:      "MiB/s",
		work:      float64(size*count) / mib,
		workloads: []workload{write, localRead, remoteRead, reread},
	}
}

func smallSuite(size, count int) suite {
	return suite{
		name:      "small",
		blocks:    newBlocks(size, count),
		unit:      "blocks/s",
		work:      float64(count),
		workloads: []workload{write, localRead, remoteRead, reread, remove},
	}
}
