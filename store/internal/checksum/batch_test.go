package checksum

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/store/internal/volumetest"
)

func TestABatchPassesOnlyWhatItHasJustRead(t *testing.T) {
	batch, err := NewBatch()
	if err != nil {
		t.Skip(err)
	}
	defer batch.Close()
	disk := volumetest.Open(t)
	var files []*os.File
	var versions []block.Version
	var want []bool
	for i := range MaxBatchLength {
		data := bytes.Repeat([]byte{byte(i)}, 1+i*1000)
		v := block.Version{Size: int64(len(data)), Sums: block.MakeSums(1)}
		v.Sums.Set(0, block.SumOf(data))
		files, versions, want = append(files, volumetest.Write(t, disk.Path(fmt.Sprint(i)), data)), append(versions, v), append(want, true)
	}
	passed, err := batch.Check(files, versions)
	require.NoError(t, err)
	require.Equal(t, want, passed)

	// The buffer still has the right bytes of all three.
	require.NoError(t, os.WriteFile(files[1].Name(), make([]byte, versions[1].Size), 0))
	require.NoError(t, os.Truncate(files[2].Name(), 0))
	files[MaxBatchLength-1].Close()
	want[1], want[2], want[MaxBatchLength-1] = false, false, false
	passed, err = batch.Check(files, versions)
	require.NoError(t, err)
	require.Equal(t, want, passed)
}
