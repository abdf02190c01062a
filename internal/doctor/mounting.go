package doctor

import (
	"errors"
	"fmt"
	iofs "io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/blockfs/blockfs/fs/mount"
)

const (
	fuseCheck        check = "FUSE"
	passthroughCheck check = "passthrough"
	diskCheck        check = "disk"
	mountPointCheck  check = "mount point"
)

func (t Target) checkMounting() []Finding {
	findings, samples := t.checkDisks()
	for _, sample := range samples {
		defer sample.Close()
	}
	if t.Dir != "" {
		findings = append(findings, t.checkMountPoint())
	}
	return append(checkFUSE(samples), findings...)
}

// checkFUSE makes a trial mount, and tries passthrough with samples, which has a file on
// each disk.
func checkFUSE(samples []*os.File) []Finding {
	if err := mount.CheckDevice(); errors.Is(err, iofs.ErrPermission) {
		return []Finding{fuseCheck.fail(err, "as root, run chmod 666 /dev/fuse; in a container, allow the device")}
	} else if err != nil {
		return []Finding{fuseCheck.fail(err, "as root, run modprobe fuse; start a container with --device /dev/fuse")}
	}
	refusal, err := mount.Probe(samples)
	if err != nil {
		return []Finding{fuseCheck.fail(err, "install fuse3, for fusermount3; start a container with --cap-add SYS_ADMIN")}
	}
	findings := []Finding{fuseCheck.ok("a trial mount worked")}
	slow := fmt.Sprintf("reads and writes go through the node, which is slower: %v", refusal)
	switch {
	case errors.Is(refusal, syscall.ELOOP):
		findings = append(findings, passthroughCheck.warn(slow, "use --disk on a filesystem that is not stacked on another stacked one"))
	case refusal != nil:
		findings = append(findings, passthroughCheck.warn(slow, "run as root, outside a user namespace, on Linux 6.9 or later with CONFIG_FUSE_PASSTHROUGH"))
	case len(samples) > 0:
		findings = append(findings, passthroughCheck.ok("the kernel reads and writes blocks by itself"))
	}
	return findings
}

// checkDisks checks that each directory can be written, and returns an open, unlinked file
// in each that can.
func (t Target) checkDisks() (findings []Finding, samples []*os.File) {
	for _, dir := range t.Node.Dirs() {
		sample, err := tempFileIn(dir)
		if err != nil {
			findings = append(findings, diskCheck.fail(fmt.Errorf("cannot write to %s: %w", dir, err), "name a directory that this user can write, with --state-dir or --disk"))
			continue
		}
		findings, samples = append(findings, diskCheck.ok("%s can be written", dir)), append(samples, sample)
	}
	return findings, samples
}

// tempFileIn makes an unlinked file in a directory or, if that does not exist yet, in the
// nearest one above it.
func tempFileIn(dir string) (*os.File, error) {
	if _, err := os.Lstat(dir); errors.Is(err, iofs.ErrNotExist) {
		return tempFileIn(filepath.Dir(dir))
	}
	file, err := os.CreateTemp(dir, ".blockfs-doctor-")
	if err != nil {
		return nil, errors.Unwrap(err) // the file's name is no help
	}
	return file, os.Remove(file.Name())
}

func (t Target) checkMountPoint() Finding {
	dir := t.Dir
	switch state, err := mount.StateOf(dir); {
	case err != nil:
		return mountPointCheck.fail(err, "mount /proc")
	case state == mount.Live:
		return mountPointCheck.ok("blockfs is mounted on %s", dir)
	case state == mount.Dead:
		return mountPointCheck.warn("the node behind "+dir+" has died", "mount it again")
	}
	if occupant, found := mount.FindRunningNode(t.Node.StateDir); found {
		cause, remedy := occupant.Explain()
		return mountPointCheck.fail(fmt.Errorf("blockfs is not mounted on %s, but %s", dir, cause), remedy)
	}
	if err := mount.CheckEmpty(dir); err != nil {
		return mountPointCheck.fail(err, "make an empty directory to mount on")
	}
	return mountPointCheck.ok("%s is empty", dir)
}
