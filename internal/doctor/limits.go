package doctor

import (
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store"
)

const (
	memoryCheck    check = "memory"
	hugePagesCheck check = "huge pages"
	lockCheck      check = "locked memory"
	filesCheck     check = "open files"

	shmemSetting = "/sys/kernel/mm/transparent_hugepage/shmem_enabled"
	// A node keeps a quarter of its descriptors from files that programs open. With
	// enoughFiles, that quarter covers as many connections as a node accepts.
	enoughFiles = 4 * 8192
)

func (t Target) checkLimits() []Finding {
	tier := store.ProbeMemory(t.Node.Memory)
	return []Finding{t.checkMemory(tier), checkHugePages(tier), checkLocking(t.Node.Memory), checkOpenFiles()}
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

func (t Target) checkMemory(tier store.MemoryProbe) Finding {
	budget := t.Node.Memory
	tight := fmt.Sprintf("a budget of %s can take twice that, or more, with drafts, but ", size(budget))
	if 2*budget > t.MachineMemory {
		return memoryCheck.warn(tight+"the machine or cgroup has "+size(t.MachineMemory), "set --memory to at most "+size(t.MachineMemory/2))
	}
	if tier.SharedDir != "" {
		var st unix.Statfs_t
		if err := unix.Statfs(tier.SharedDir, &st); err != nil {
			return memoryCheck.fail(fmt.Errorf("%s: %w", tier.SharedDir, err), "mount a tmpfs there")
		} else if room := int64(st.Blocks) * st.Bsize; 2*budget > room {
			return memoryCheck.warn(tight+tier.SharedDir+" has "+size(room), "lower --memory, or enlarge "+tier.SharedDir+"; in a container, with --shm-size")
		}
	}
	return memoryCheck.ok("a budget of %s, out of %s", size(budget), size(t.MachineMemory))
}

func checkHugePages(tier store.MemoryProbe) Finding {
	const slow = "the memory tier has small pages, which are slower to fill: "
	setting, _ := os.ReadFile(shmemSetting) // a kernel without huge pages has none
	switch {
	case tier.SharedDir != "":
		return hugePagesCheck.warn(slow+"this user may not mount a tmpfs, so it is in "+tier.SharedDir, "run as root")
	case !tier.HugePages:
		return hugePagesCheck.warn(slow+"the kernel has no others", "use a kernel with CONFIG_TRANSPARENT_HUGEPAGE")
	case strings.Contains(string(setting), "[deny]"):
		return hugePagesCheck.warn(slow+"huge ones are denied", "echo advise >"+shmemSetting)
	}
	return hugePagesCheck.ok("the memory tier has them")
}

func checkLocking(budget int64) Finding {
	// The kernel counts this mapping against RLIMIT_MEMLOCK, but gives it no pages.
	mapping, err := unix.Mmap(-1, 0, int(budget), unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_LOCKED)
	if err != nil {
		return lockCheck.warn("less than "+size(budget)+" can be locked, so blocks at MEMORY_AND_DISK may be read from disk",
			"run as root, or raise ulimit -l (memlock in /etc/security/limits.conf)")
	}
	_ = unix.Munmap(mapping) // fails only for a range that is not mapped
	return lockCheck.ok("the whole budget can be locked")
}

func checkOpenFiles() Finding {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	if limit.Cur < enoughFiles {                   // Go has raised it as far as it can
		return filesCheck.warn(fmt.Sprintf("the limit is %d", limit.Max), fmt.Sprintf("raise ulimit -Hn (nofile in /etc/security/limits.conf) above %d", enoughFiles))
	}
	return filesCheck.ok("the limit is %d", limit.Max)
}
