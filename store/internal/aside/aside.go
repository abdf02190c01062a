// Package aside keeps the files that the node has set aside for a person to look at. They
// stay on their disk, and count against its budget, until someone deletes them.
//
// A Dirs' mutex is never held during I/O. It is held while the charge function is called,
// so that charges arrive in order.
package aside

import (
	"fmt"
	"path"
	"sync"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/store/internal/layout"
	"github.com/blockfs/blockfs/store/internal/volume"
)

// Dir is one of a disk's directories for such files.
type Dir int

// The directories.
const (
	LostAndFound Dir = iota // replicas that a recovered catalog does not know
	Conflicts               // drafts that could not be published
	dirCount
)

func (d Dir) String() string { return [dirCount]string{"lost+found", "conflicts"}[d] }

// Dirs is those directories on one disk.
type Dirs struct {
	volume *volume.Volume
	charge func(bytes int64)

	mu    sync.Mutex
	tally tally
}

// tally is a count of the files.
type tally struct {
	byDir    [dirCount]struct{ files, bytes int64 }
	bytes    int64
	modified dirTimes // when the count began
}

type dirTimes [dirCount]unix.Timespec

func (t *tally) add(dir Dir, file *unix.Stat_t) {
	t.byDir[dir].files++
	t.byDir[dir].bytes += volume.Footprint(file)
	t.bytes += volume.Footprint(file)
}

// Open counts what has been set aside on a volume. It gives charge the total now, and
// whenever that changes. That function must not block.
func Open(v *volume.Volume, charge func(bytes int64)) *Dirs {
	d := &Dirs{volume: v, charge: charge}
	d.Recount()
	return d
}

// MoveIn sets a file of the volume aside, and returns its new path.
func (d *Dirs) MoveIn(file volume.Path, dir Dir) (volume.Path, error) {
	to := d.volume.Path(path.Join(dir.String(), path.Base(file.Name)))
	st, _ := file.Stat() // if this fails, the next count finds the size
	if err := file.RenameTo(to); err != nil {
		return to, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tally.add(dir, &st)
	d.tally.modified = dirTimes{} // a count since the rename may have the file too, so count again
	d.charge(d.tally.bytes)
	return to, nil
}

// Recount notices the files that someone has deleted. It reads the directories only if they have changed.
func (d *Dirs) Recount() {
	before, now := d.current(), tally{modified: d.dirTimes()}
	if now.modified == before.modified {
		return
	}
	for dir := range dirCount {
		files, _ := d.volume.Path(dir.String()).List() // what cannot be read is left out
		for _, file := range files {
			if st, err := file.Stat(); err == nil {
				now.add(dir, &st)
			}
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.tally == before { // otherwise a file has come meanwhile, and the next count has it
		d.tally = now
		d.charge(now.bytes)
	}
}

func (d *Dirs) dirTimes() (times dirTimes) {
	for dir := range dirCount {
		st, _ := d.volume.Path(dir.String()).Stat() // most disks have neither directory
		times[dir] = st.Mtim
	}
	return times
}

func (d *Dirs) current() tally {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.tally
}

// Describe returns a line for each directory that has files. It does no I/O.
func (d *Dirs) Describe() (lines []string) {
	for dir, count := range d.current().byDir {
		if count.files > 0 {
			files := english.Plural(int(count.files), "file", "")
			lines = append(lines, fmt.Sprintf("has %s (%s) set aside in %s", files, layout.FormatSize(count.bytes), d.volume.Path(Dir(dir).String())))
		}
	}
	return lines
}
