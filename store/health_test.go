package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

// twoDisks is a store whose disks are apart from its state.
func twoDisks(t *testing.T, budgets ...int64) (f *fixture, first, second string) {
	t.Parallel()
	f = newFixture(t, block.Space{})
	first, second = filepath.Join(f.cfg.State, "first"), filepath.Join(f.cfg.State, "second")
	f.cfg.Disks = []Disk{{Dir: first}, {Dir: second}}
	for i, budget := range budgets {
		f.cfg.Disks[i].Budget = budget
	}
	f.restart()
	return f, first, second
}

func (f *fixture) eventually(condition func() bool) {
	require.Eventually(f.t, condition, 30*time.Second, 5*time.Millisecond)
}

func (f *fixture) awaitProblems(count int) {
	f.eventually(func() bool { return len(f.Problems()) == count })
}

func (f *fixture) pathOf(v block.Version) string {
	r := f.reader(v)
	defer r.Close()
	return r.Path()
}

// putOn puts blocks until one lands on a disk.
func (f *fixture) putOn(disk string, data []byte) block.Version {
	for {
		v := f.put(Spec{Level: diskOnly}, data)
		if strings.HasPrefix(f.pathOf(v), disk) {
			return v
		}
		f.Drop(v.ID)
	}
}

func TestMissingDiskIsDoneWithoutUntilItIsBack(t *testing.T) {
	for name, notice := range map[string]func(*fixture){
		"while running": func(f *fixture) { f.awaitProblems(1) },
		"at the start":  (*fixture).restart,
	} {
		t.Run(name, func(t *testing.T) {
			f, first, second := twoDisks(t)
			data := random(page)
			away, here := f.putOn(first, data), f.putOn(second, data)
			require.NoError(t, os.Rename(first, first+".away"))
			require.NoError(t, os.Mkdir(first, 0o700)) // as a mount point would be
			notice(f)

			require.Contains(t, f.Problems()[0], first+": is missing")
			all, _ := f.All()
			require.Equal(t, []block.Copy{{Version: here.ID, Tiers: block.Disk}}, all)
			for range 20 {
				require.Contains(t, f.pathOf(f.put(Spec{Level: diskOnly}, data)), second)
			}
			f.Changes()

			require.NoError(t, os.Remove(first), "something was written to the mount point")
			require.NoError(t, os.Rename(first+".away", first))
			f.awaitProblems(0)
			changes, _ := f.Changes()
			require.Equal(t, []block.Copy{{Version: away.ID, Tiers: block.Disk}}, changes)
			f.reader(away).Close()
			require.EqualValues(t, 22*page, f.Usage().Used.Disk)
		})
	}
}

func TestDiskIsStartedAfreshWhenAsked(t *testing.T) {
	f, first, _ := twoDisks(t)
	require.NoError(t, os.RemoveAll(first))
	f.restart()
	require.Contains(t, f.Problems()[0], "make the directory "+first+"/blocks")
	require.NoError(t, os.MkdirAll(first+"/blocks", 0o755))
	f.awaitProblems(0)
	f.putOn(first, random(1))
}

func TestDraftsPassOverADiskThatHasJustGone(t *testing.T) {
	f, first, second := twoDisks(t)
	require.NoError(t, os.RemoveAll(first))
	for range 20 {
		require.Contains(t, f.pathOf(f.put(Spec{Level: diskOnly}, random(1))), second)
	}
}

func TestDraftOnALostDiskIsNotSealed(t *testing.T) {
	for name, lose := range map[string]func(*fixture){
		"deleted": func(f *fixture) { require.NoError(f.t, os.Remove(f.files(block.Disk)[0])) },
		"unmounted": func(f *fixture) {
			require.NoError(f.t, os.Rename(f.diskDir(), f.diskDir()+".away"))
			f.awaitProblems(1)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, _, _ := twoDisks(t)
			f.cfg.Disks = f.cfg.Disks[:1]
			f.restart()
			d, err := f.Create(Spec{Version: 1, Level: diskOnly})
			require.NoError(t, err)
			defer d.Close()
			require.NoError(t, d.WriteAt(random(1), 0))
			lose(f)
			require.ErrorIs(t, d.Seal(1), block.ErrIO)
			require.Zero(t, f.State(1).Tiers)
		})
	}
}

func TestSecondCopyOnADiskThatIsBackIsQuarantined(t *testing.T) {
	f, first, _ := twoDisks(t)
	data := random(page)
	v := f.putOn(first, data)
	require.NoError(t, os.Rename(first, first+".away"))
	f.awaitProblems(1)
	f.put(Spec{Version: v.ID, Level: diskOnly, Incoming: true}, data)
	require.NoError(t, os.Rename(first+".away", first))
	f.awaitProblems(0)

	require.Equal(t, []block.VersionID{v.ID}, f.Quarantined())
	require.EqualValues(t, 2*page, f.Usage().Used.Disk)
	f.Drop(v.ID)
	f.requireEmpty()
}

func TestDraftThatOutgrowsItsDiskMoves(t *testing.T) {
	const piece = block.ChunkSize / 2
	f, first, second := twoDisks(t, 6*piece, 10*piece)
	filler := f.put(Spec{Level: diskOnly}, random(8*piece))
	data := random(10 * piece)
	d, err := f.Create(Spec{Version: f.newID(), Level: diskOnly})
	require.NoError(t, err)
	defer d.Close()
	require.NoError(t, d.WriteAt(data[:6*piece], AtEnd))
	require.Equal(t, []string{"disk " + first + ": is full"}, f.Problems())
	require.ErrorIs(t, d.WriteAt(data[6*piece:], AtEnd), block.ErrNoSpace)

	f.Drop(filler.ID)
	require.NoError(t, d.WriteAt(data[6*piece:], AtEnd))
	require.NoError(t, d.Seal(f.lastID))
	f.requireCopy(f.lastID, data)
	require.Equal(t, []string{"disk " + second + ": is full"}, f.Problems())
	require.Empty(t, f.files(block.Disk))
}

func TestNewDiskThatIsMisnamedIsRefused(t *testing.T) {
	f, first, _ := twoDisks(t)
	f.close()
	f.cfg.Disks = []Disk{{Dir: filepath.Join(first, "blocks", "disk.json")}}
	_, err := Open(f.cfg)
	require.ErrorContains(t, err, "not a directory")
}
