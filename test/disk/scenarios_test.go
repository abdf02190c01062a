//go:build mount

package disk

import (
	"os"

	"github.com/stretchr/testify/require"
)

// scenario is some steps, each of whose disk calls is failed in turn.
type scenario struct {
	name    string
	founds  bool        // it begins with an empty disk and no running node
	prepare func(*user) // runs before the steps, without faults
	steps   func(*user)
}

// populate makes the files that most scenarios begin with.
func populate(u *user) {
	u.boot()
	u.makeDirs()
	for _, name := range []string{"one/rdd_0_0", "two/rdd_0_0", "one/log", "two/log", "two/config", "two/doomed", "two/cache"} {
		u.put(u.a, name)
	}
	// These files never get an fsync, but they have reached the disk by the time that a scenario
	// begins.
	for _, name := range []string{"one/rdd_5_0", "two/plain", "one/plain-log", "two/checkpoint", "one/rotated", "one/rotating"} {
		u.expectSynced(name, u.putUnsynced(u.a, name, blockSize))
	}
	u.put(u.b, "one/on-b") // its fsync also syncs the catalog, which has their names
}

var scenarios = []scenario{
	{name: "found", founds: true, steps: func(u *user) {
		u.boot()
		u.put(u.a, "first")
		u.put(u.b, "second")
	}},
	{name: "put", steps: func(u *user) {
		u.put(u.a, "two/rdd_1_0")
		u.put(u.b, "one/file")
		u.put(u.a, "packed/rdd_1_0")
		u.putThenSync(u.b, u.a, "two/rdd_1_1")
		u.putUnsynced(u.a, "two/rdd_1_2", blockSize)
		u.begin(u.a, "one/open", os.O_TRUNC).write(blockSize).sync().write(blockSize).sync().write(blockSize)
	}},
	{name: "replace", steps: func(u *user) {
		u.put(u.b, "two/rdd_0_0")
		u.begin(u.a, "two/log", os.O_APPEND).write(blockSize).sync().close()
		u.put(u.a, "two/config.new")
		u.rename(u.a, "two/config.new", "two/config")
		u.remove(u.b, "two/doomed")
		u.begin(u.a, "one/log", os.O_APPEND).write(blockSize).sync().write(blockSize)
	}},
	{name: "replace-unsynced", steps: func(u *user) {
		u.putUnsynced(u.a, "one/rdd_0_0", blockSize)
		u.putUnsynced(u.b, "two/config", blockSize)
		u.begin(u.a, "two/log", os.O_APPEND).write(blockSize).close()
		u.putUnsynced(u.a, "two/cache.new", blockSize)
		u.rename(u.a, "two/cache.new", "two/cache")
		u.remove(u.a, "two/doomed") // this syncs the catalog, after which the old versions can be deleted
	}},
	{name: "replace-never-synced", steps: func(u *user) {
		u.putUnsynced(u.b, "one/rdd_5_0", blockSize)
		u.begin(u.a, "one/rotating", os.O_APPEND).write(blockSize).close()
		u.rename(u.a, "one/rotating", "one/rotated")
		u.putUnsynced(u.b, "two/plain", blockSize)
		u.reclaim(u.a)
		u.putUnsynced(u.a, "two/plain", blockSize)
		u.begin(u.a, "one/plain-log", os.O_APPEND).write(blockSize).close()
		u.putUnsynced(u.a, "two/checkpoint.new", blockSize)
		u.rename(u.a, "two/checkpoint.new", "two/checkpoint")
		u.remove(u.a, "two/doomed") // this syncs the catalog, but no file's bytes
	}},
	{
		name: "evict",
		prepare: func(u *user) {
			for _, name := range []string{"one/large1", "one/large2"} {
				u.begin(u.a, name, os.O_TRUNC).write(1200 << 10).sync().close()
			}
		},
		steps: func(u *user) {
			u.read(u.b, "one/large1") // too large for memory, so it is cached on disk
			u.read(u.b, "one/large2")
			u.read(u.b, "one/on-b")
			u.begin(u.b, "one/larger", os.O_TRUNC).write(3 << 20).sync().close() // evicts that cached copy
			u.putUnsynced(u.b, "memory/rdd_2_0", 1020<<10)                       // evicts on-b from memory
			u.putUnsynced(u.b, "memory/rdd_3_0", 1020<<10)                       // evicts rdd_2_0, whose name then goes too
			u.read(u.b, "one/on-b")
		},
	},
	{
		name: "restart",
		prepare: func(u *user) {
			u.begin(u.a, "two/open", os.O_TRUNC).write(blockSize).sync()
			u.begin(u.a, "one/log", os.O_APPEND).write(blockSize).sync()
			u.begin(u.b, "two/rdd_4_0", os.O_TRUNC).write(blockSize)
			u.expected["two/rdd_4_0"] = expectation{absent: true}
		},
		steps: func(u *user) {
			require.NoError(u.t, u.b.Terminate())
			u.restart()
			u.read(u.a, "two/rdd_0_0")
			u.put(u.b, "two/rdd_4_1")
		},
	},
}
