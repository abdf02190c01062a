package control

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// pageOf frames a body, in a page that still holds other bytes.
func pageOf(length int, body []byte) []byte {
	page := []byte(strings.Repeat("\xc1", PageSize))
	copy(page, append(binary.BigEndian.AppendUint32(nil, uint32(length)), body...))
	return page
}

func serve[Req, Rep any](t *testing.T, c Command[Req, Rep], req Req, handle func(Req) (Rep, error)) reply[Rep] {
	body, err := codec.Marshal(req)
	require.NoError(t, err)
	encoded, err := c.Serve(pageOf(len(body), body), handle)
	require.NoError(t, err)
	answer, err := codec.Unmarshal[reply[Rep]](encoded)
	require.NoError(t, err)
	return answer
}

func TestReplyMayTakeManyPages(t *testing.T) {
	req, want := Beginning{Names: []string{"\xff"}, IfMissing: true}, []string{strings.Repeat("x", 3*PageSize)}
	require.Equal(t, reply[[]string]{Value: want}, serve(t, Begin, req, func(got Beginning) ([]string, error) {
		require.Equal(t, req, got)
		return want, nil
	}))
}

func TestErrorKeepsItsKindAndMessage(t *testing.T) {
	answer := serve(t, Reserve, 1, func(int64) (None, error) { return None{}, block.ErrNoSpace.Errorf("3 B is free") })
	require.ErrorIs(t, answer.Err, block.ErrNoSpace)
	require.ErrorContains(t, answer.Err, "3 B is free")
}

func TestBadRequestsReachNoHandler(t *testing.T) {
	for name, page := range map[string][]byte{
		"no length":            {0, 0},
		"no body":              pageOf(0, nil),
		"longer than its page": pageOf(PageSize-3, nil),
		"the largest length":   pageOf(-1, nil),
		"not msgpack":          pageOf(10, nil),
		"another type":         pageOf(2, []byte("\xa1x")),
		"four billion names":   pageOf(12, []byte("\x81\xa5Names\xdd\xff\xff\xff\xff")),
	} {
		_, err := Begin.Serve(page, func(Beginning) ([]string, error) { panic(name) })
		require.ErrorIs(t, err, block.ErrInvalid, name)
	}
}

func TestOnlyOurIoctlsAreCommands(t *testing.T) {
	number, ours := NumberOf(base | uint32(Take.Number))
	require.True(t, ours)
	require.Equal(t, Take.Number, number)
	for _, other := range []uint32{0x5401, base + 1<<8, base + 1<<16} {
		_, ours := NumberOf(other)
		require.False(t, ours, "%#x", other)
	}
}

func TestCallsThatCannotBeMadeSayWhy(t *testing.T) {
	dir, err := OpenDir(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	_, err = Status.Call(dir, None{})
	require.ErrorContains(t, err, "is not in a blockfs mount")
	_, err = AwaitPath(filepath.Join(dir.Name(), "not", "yet"), time.Time{})
	require.ErrorContains(t, err, "is not in a blockfs mount")
	_, err = Locate.Call(dir, Locating{Name: strings.Repeat("x", PageSize)})
	require.ErrorIs(t, err, block.ErrTooLarge)
}

func TestParentIsThatOfASymlinksTarget(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.MkdirAll("real/sub", 0o700))
	require.NoError(t, os.Symlink("real/sub", "shortcut"))
	require.NoError(t, os.Symlink("../block", "real/sub/link"))
	for path, parent := range map[string]string{"block": ".", "real/block/": "real", "shortcut/../block": "real", "shortcut/link": "real"} {
		dir, name, err := OpenParent(path)
		require.NoError(t, err)
		got, _ := dir.Stat()
		want, _ := os.Stat(parent)
		dir.Close()
		require.True(t, os.SameFile(want, got), path)
		require.Equal(t, "block", name)
	}
}
