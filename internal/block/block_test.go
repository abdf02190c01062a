package block

import (
	"encoding/csv"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func recorded(t *testing.T, name string) [][]string {
	t.Helper()
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	table := csv.NewReader(strings.NewReader(string(text)))
	table.Comma = '\t'
	rows, err := table.ReadAll()
	require.NoError(t, err)
	require.Greater(t, len(rows), 10)
	return rows[1:]
}

func TestNamesAgreeWithSpark(t *testing.T) {
	classOfKind := map[string]string{}
	for _, row := range recorded(t, "block-names.tsv") {
		name, class := row[0], row[1]
		id, ok := ParseID(name)
		require.Equal(t, class != "-" && class != "TestBlockId", ok, name)
		if !ok {
			require.Equal(t, "file", Describe(name))
			continue
		}
		var want []string
		for pair := range strings.SplitSeq(row[2], ",") {
			if _, value, _ := strings.Cut(pair, "="); value != "" {
				want = append(want, value)
			}
		}
		require.Equal(t, want, id.Fields, name)
		if earlier, seen := classOfKind[id.Kind]; seen {
			require.Equal(t, earlier, class, name)
		}
		classOfKind[id.Kind] = class
	}
	require.Len(t, classOfKind, len(grammars))
}

func TestRDDsAreScopedToTheirDirectory(t *testing.T) {
	require.Equal(t, RDDOf(5, "rdd_7_1"), RDDOf(5, "rdd_007_2"))
	require.NotEqual(t, RDDOf(5, "rdd_7_1"), RDDOf(6, "rdd_7_1"))
	require.NotZero(t, RDDOf(Root, "rdd_0_0"))
	require.Zero(t, RDDOf(5, "broadcast_7"))
}

func TestLevelsAgreeWithSpark(t *testing.T) {
	for _, row := range recorded(t, "storage-levels.tsv") {
		level, err := ParseLevel(row[0])
		if row[0] == "NONE" {
			require.ErrorIs(t, err, ErrInvalid)
			continue
		}
		require.NoError(t, err)
		got := []string{level.String(), strconv.FormatBool(level.Disk()), strconv.FormatBool(level.Memory()), strconv.Itoa(level.Replicas())}
		require.Equal(t, []string{row[0], row[1], row[2], row[5]}, got)
	}
}

func TestLevelsAsPeopleTypeThem(t *testing.T) {
	for want, typed := range map[string]string{
		"MEMORY_ONLY":       "memory_only",
		"DISK_ONLY_39":      " Disk_Only_39\r\n",
		"MEMORY_AND_DISK":   "MEMORY_AND_DISK_1",
		"OFF_HEAP_2":        "off_heap_2\x00",
		"MEMORY_ONLY_SER_3": "memory_only_ser_03",
	} {
		level, err := ParseLevel(typed)
		require.NoError(t, err)
		require.Equal(t, want, level.String())
	}
	for _, bad := range []string{"", "_2", "DISK", "DISK_ONLY_0", "DISK_ONLY_40", "DISK_ONLY_257", "DISK_ONLY_-1", "DISK_ONLY_2_2", "DISK_ONLY_SER"} {
		_, err := ParseLevel(bad)
		require.ErrorIs(t, err, ErrInvalid, bad)
	}
}

func TestKindOf(t *testing.T) {
	require.Equal(t, ErrBusy, KindOf(fmt.Errorf("put: %w", ErrBusy.Errorf("held"))))
	require.Equal(t, ErrNoSpace, KindOf(&fs.PathError{Err: syscall.ENOSPC}))
	require.Equal(t, ErrIO, KindOf(&fs.PathError{Err: syscall.ENOENT}))
}
