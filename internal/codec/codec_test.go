package codec

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
)

type sample struct {
	Name     string
	Version  block.Version
	Xattrs   map[string][]byte
	Modified time.Time
	Children []sample
}

var example = sample{
	Name:     "rdd_3_7",
	Version:  block.Version{ID: 1 << 60, Size: -1, Sums: block.Sums("12345678")},
	Xattrs:   map[string][]byte{"user.a": []byte("b")},
	Modified: time.Unix(1<<31, 5),
	Children: []sample{{Name: "child", Modified: time.Unix(1, 0)}},
}

var unsafeToDecode = []struct {
	body []byte
	want error
}{
	{[]byte("\x81\xa8Children\xdd\xff\xff\xff\xff"), errOverrun},
	{append([]byte("\x81\xa8Children\xdd\x00\x10\x00\x00"), bytes.Repeat([]byte{0xc0}, 1<<20)...), errTooLarge},
	{[]byte("\x81\xa6Xattrs\xc7\x05\x01\xdf\x00\x0f\x00\x00"), errWrongType}, // a map inside an extension
	{[]byte{0x95, 0xc0, 0xc0, 0xc0, 0xc0, 0xc0}, errWrongType},               // a struct as a list
	{[]byte{0xdf, 0x7f, 0xff, 0xff, 0xff}, errOverrun},                       // map
	{[]byte{0xdb, 0x04, 0x00, 0x00, 0x00}, errOverrun},                       // string
	{[]byte{0xc6, 0x04, 0x00, 0x00, 0x00}, errOverrun},                       // bytes
	{[]byte{0xc9, 0x04, 0x00, 0x00, 0x00, 1}, errOverrun},                    // extension
	{[]byte{0x80, 0x80}, errLeftOver},
	{[]byte("\x82\xa4Name\xa1a\xa4Name\xa1b"), errRepeatedField},
	{append([]byte{0x81, 0xa1, 'x'}, bytes.Repeat([]byte{0x91}, 1000)...), errTooDeep}, // in an unknown field
}

func encoded[T any](t testing.TB, msg T) []byte {
	t.Helper()
	var body bytes.Buffer
	require.NoError(t, Encode(&body, &msg))
	return body.Bytes()
}

func TestDecodedValuesOwnTheirMemory(t *testing.T) {
	body := encoded(t, example)
	got, err := Unmarshal[sample](body)
	require.NoError(t, err)
	clear(body)
	_, err = Unmarshal[sample](encoded(t, sample{Name: "another name"}))
	require.NoError(t, err)
	require.Equal(t, example, got)
}

func TestEncodingIsCompactAndToleratesNewFields(t *testing.T) {
	require.Len(t, encoded(t, int64(7)), 1)
	older, err := Unmarshal[struct{ Name string }](encoded(t, example))
	require.NoError(t, err)
	require.Equal(t, example.Name, older.Name)
}

func TestMalformedMessages(t *testing.T) {
	for _, test := range unsafeToDecode {
		_, err := Unmarshal[sample](test.body)
		require.ErrorContains(t, err, test.want.Error())
	}
	body := encoded(t, example)
	for n := range body {
		_, err := Unmarshal[sample](body[:n])
		require.Error(t, err)
	}
}

func TestNilInAnyField(t *testing.T) {
	for _, field := range []string{"Name", "Version", "Xattrs", "Modified", "Children"} {
		got, _ := Unmarshal[sample](encoded(t, map[string]*int{field: nil}))
		require.Zero(t, got)
	}
}

func TestWeightIsFoundBehindPointersMapsAndEmbeddedStructs(t *testing.T) {
	type Inner struct {
		Renamed map[int]*[]sample `msgpack:"r,omitempty"`
	}
	nils := map[string]map[int][]*int{"r": {1: make([]*int, 1<<16)}}
	_, err := Unmarshal[struct{ Inner }](encoded(t, nils))
	require.ErrorContains(t, err, errTooLarge.Error())
}

func TestLongListsOfSmallThingsAreNotTooHeavy(t *testing.T) {
	type lists struct {
		Numbers []uint64
		Names   []string
		Copies  []block.Copy
	}
	const n = 1 << 18
	got, err := Unmarshal[lists](encoded(t, lists{make([]uint64, n), slices.Repeat([]string{"a"}, n), make([]block.Copy, n/8)}))
	require.NoError(t, err)
	require.Len(t, got.Numbers, n)
}

func TestNextLeavesTheRest(t *testing.T) {
	first, rest, err := Next[sample](append(encoded(t, example), 7))
	require.NoError(t, err)
	require.Equal(t, example, first)
	require.Equal(t, []byte{7}, rest)
}
