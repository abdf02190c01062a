package bootclock

import (
	"os"

	"github.com/zeebo/xxh3"
)

// BootID returns a hash of the kernel's id for this boot, if the kernel shows that.
func BootID() (id uint64, known bool) {
	text, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return xxh3.Hash(text), err == nil
}
