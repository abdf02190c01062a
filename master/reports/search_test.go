package reports

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

func TestASearchTakesPatternsAndPathsThroughAMountPoint(t *testing.T) {
	s := newFixture(t)
	job := s.create(block.Root, "Job", syscall.S_IFDIR)
	s.put(block.Root, "rdd_3_0", 1, block.DefaultLevel, block.Disk)
	for _, name := range []string{"rdd_3_0", "rdd_3_1", "rdd_30_0", "a[1]*"} {
		s.put(job, name, 1, block.DefaultLevel, block.Disk)
	}
	for text, want := range map[string][]string{
		"rdd_3_*":                 {"/rdd_3_0", "/Job/rdd_3_0", "/Job/rdd_3_1"},
		"/rdd_3_?":                {"/rdd_3_0"},
		"job/RDD_*_0":             {"/Job/rdd_3_0", "/Job/rdd_30_0"},
		"j*/*_1":                  {"/Job/rdd_3_1"},
		"a[1]*":                   {"/Job/a[1]*"},
		"a[":                      {"/Job/a[1]*"},
		"/mnt/blocks/Job/rdd_3_0": {"/Job/rdd_3_0"},
		"/mnt/blocks/rdd_3_0":     {"/rdd_3_0"},
		"../b//Job/./rdd_3_*":     {"/Job/rdd_3_0", "/Job/rdd_3_1"},
		"./rdd_3_0":               {"/rdd_3_0"},
		"/mnt/blocks/nothing/":    nil,
		"rdd_4_*":                 nil,
	} {
		var paths []string
		for _, found := range s.search(text).Blocks {
			paths = append(paths, found.Path)
		}
		require.ElementsMatch(t, want, paths, text)
	}
	require.Equal(t, "/Job/rdd_3_0", s.search("/mnt/blocks/Job/rdd_3_0").TakenAs)
}
