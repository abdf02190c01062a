package client

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/client/namecache"
	"github.com/blockfs/blockfs/master/proto"
)

// fakeSource has one batch of invalidations, and a lease of an hour.
type fakeSource struct{ pending namecache.Invalidations }

func (s *fakeSource) TakeInvalidations() (taken namecache.Invalidations) {
	taken, s.pending = s.pending, taken
	return taken
}

func (*fakeSource) LeaseLeft() time.Duration { return time.Hour }

// fakeKernel records what it is told. It blocks on stall, if that is set.
type fakeKernel struct {
	told      []string
	namesLeft map[block.Ino]time.Time
	stall     chan struct{}
}

func (k *fakeKernel) ForgetAttributes(ino block.Ino) {
	if k.stall != nil {
		<-k.stall
	}
	k.told = append(k.told, fmt.Sprint("attributes ", uint64(ino)))
}

func (k *fakeKernel) Revoked()                   { k.told = append(k.told, "revoked") }
func (k *fakeKernel) ForgetName(key catalog.Key) { k.told = append(k.told, "name "+key.Name) }
func (k *fakeKernel) ReleaseDir(dir block.Ino) {
	k.told = append(k.told, fmt.Sprint("dir ", uint64(dir)))
}

// NamesIn finds many names in directory 7, and one in directory 6.
func (*fakeKernel) NamesIn(dir block.Ino) ([]string, bool) {
	if dir == 6 {
		return []string{"kept"}, true
	}
	return nil, dir != 7
}

func (k *fakeKernel) NamesUntil(dir block.Ino) time.Time { return k.namesLeft[dir] }

func invalidatorOf(kernel KernelCache) *invalidator {
	v := newInvalidator(&fakeSource{namecache.Invalidations{Entries: []block.Ino{2}, Revoked: true}})
	v.setTarget(kernel)
	return v
}

func TestADirectoryIsReleasedButForTheNamesThatTheKernelHas(t *testing.T) {
	kernel := &fakeKernel{namesLeft: map[block.Ino]time.Time{9: time.Now().Add(time.Hour)}}
	names := []proto.RevokedName{{Key: inRoot("file")}, {Key: inRoot("directory"), AttributesOnly: true}}
	reply, err := invalidatorOf(kernel).revoke(names, namecache.GivenUp{Unlisted: []block.Ino{5}, Released: []block.Ino{6, 7, 8}, Others: []block.Ino{9, 10}})
	require.NoError(t, err)
	require.Equal(t, proto.RevokeReply{Unlisted: []block.Ino{5}, Released: []proto.ReleasedDir{{Dir: 6, Kept: []string{"kept"}}, {Dir: 8}, {Dir: 10}}}, reply)
	require.Equal(t, []string{"attributes 2", "revoked", "name file", "dir 6", "dir 7", "dir 8", "dir 9"}, kernel.told)
}

func TestAStalledKernelIsTakenToHaveNamesUntilTheLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		kernel := &fakeKernel{stall: make(chan struct{})}
		v, start := invalidatorOf(kernel), time.Now()
		_, err := v.revoke(nil, namecache.GivenUp{})
		require.ErrorIs(t, err, block.ErrBusy)
		require.Equal(t, time.Hour, time.Until(v.namesUntil(proto.AnyDir)))
		require.Equal(t, proto.LeaseDuration, time.Since(start), "only the first call waits")
		v.flushOrAwaitLease()
		require.Equal(t, proto.LeaseDuration+time.Hour, time.Since(start))

		close(kernel.stall)
		synctest.Wait()
		require.Zero(t, v.namesUntil(proto.AnyDir))
	})
}
