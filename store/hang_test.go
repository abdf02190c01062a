package store

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/test/faultfs"
)

// returns fails the test unless a call comes to an end.
func (f *fixture) returns(call func()) {
	var done atomic.Bool
	go func() { call(); done.Store(true) }()
	f.eventually(done.Load)
}

func TestDiskThatHangsHoldsUpOnlyItsOwnUsers(t *testing.T) {
	f, first, second := twoDisks(t)
	f.close()
	require.NoError(t, errors.Join(os.RemoveAll(first), os.Mkdir(first, 0o700)))
	disk, err := faultfs.Mount(first, faultfs.Empty())
	if err != nil {
		t.Skip("cannot mount a filesystem:", err)
	}
	defer func() { require.NoError(t, disk.Unmount()) }()
	require.NoError(t, os.Mkdir(filepath.Join(first, "blocks"), 0o700))
	f.open()
	defer f.close()
	data := random(page)
	dropped, aside, base := f.putOn(first, data), f.putOn(first, data), f.reader(f.putOn(first, data))
	defer base.Close()

	var users sync.WaitGroup
	defer users.Wait()
	var waiting atomic.Int32
	answer := make(chan struct{})
	resume := sync.OnceFunc(func() { close(answer) })
	defer resume()
	disk.Intercept(func(faultfs.Call) syscall.Errno {
		waiting.Add(1)
		<-answer
		return 0
	})
	users.Go(func() { _ = f.SetAside(aside.ID) })
	users.Go(func() {
		if d, err := f.Extend(base, versionOf(base.copy.Version, diskOnly, data), Spec{Version: 1 << 30, Level: diskOnly}); err == nil {
			d.Close()
		}
	})
	f.eventually(func() bool { return waiting.Load() > 0 })
	f.returns(func() { f.Drop(dropped.ID); f.AwaitDeletions() })
	f.returns(func() {
		f.Usage()
		f.Changes()
		f.All()
		f.State(base.copy.Version)
		f.Evicted()
		f.Capacity()
	})
	require.Contains(t, f.Problems()[0], first+": is hung")
	for range 20 {
		require.Contains(t, f.pathOf(f.put(Spec{Level: diskOnly}, data)), second)
	}
	f.Drop(base.copy.Version)

	resume()
	f.eventually(func() bool {
		isCopy := func(name string) bool { return !strings.Contains(name, "lost+found") }
		return !slices.ContainsFunc(f.files(block.Disk), isCopy)
	})
	f.putOn(first, data)
}

func TestStatOfADraftDoesNotWaitForItsSync(t *testing.T) {
	f := newFixture(t, block.Space{})
	d, err := f.Create(Spec{Version: f.newID(), Level: diskOnly})
	require.NoError(t, err)
	defer d.Close()
	require.NoError(t, d.WriteAt([]byte("data"), 0))
	d.mu.Lock() // as a draft's first sync does
	defer d.mu.Unlock()
	var size int64
	f.returns(func() { size, _, err = d.Stat() })
	require.NoError(t, err)
	require.EqualValues(t, 4, size)
}
