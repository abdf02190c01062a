package wire

import (
	"bytes"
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

var malformed = []struct {
	body []byte
	want error
}{
	{[]byte{0xdd, 0xff, 0xff, 0xff, 0xff}, errOverrun},    // array
	{[]byte{0xdf, 0x7f, 0xff, 0xff, 0xff}, errOverrun},    // map
	{[]byte{0xdb, 0x04, 0x00, 0x00, 0x00}, errOverrun},    // string
	{[]byte{0xc6, 0x04, 0x00, 0x00, 0x00}, errOverrun},    // bytes
	{[]byte{0xc9, 0x04, 0x00, 0x00, 0x00, 1}, errOverrun}, // extension
	{[]byte{0x80, 0x80}, errLeftOver},
	{append([]byte{0x81, 0xa1, 'x'}, bytes.Repeat([]byte{0x91}, 1000)...), errTooDeep}, // in an unknown field
}

func encoded[T any](t testing.TB, msg T) []byte {
	t.Helper()
	var body bytes.Buffer
	require.NoError(t, encode(&body, &msg))
	return body.Bytes()
}

func TestDecodedValuesOwnTheirMemory(t *testing.T) {
	body := encoded(t, example)
	got, err := decode[sample](bytes.NewReader(body))
	require.NoError(t, err)
	clear(body)
	_, err = decode[sample](bytes.NewReader(encoded(t, sample{Name: "another name"})))
	require.NoError(t, err)
	require.Equal(t, example, got)
}

func TestEncodingIsCompactAndToleratesNewFields(t *testing.T) {
	require.Len(t, encoded(t, int64(7)), 1)
	older, err := decode[struct{ Name string }](bytes.NewReader(encoded(t, example)))
	require.NoError(t, err)
	require.Equal(t, example.Name, older.Name)
}

func TestMalformedMessages(t *testing.T) {
	for _, test := range malformed {
		_, err := decode[sample](bytes.NewReader(test.body))
		require.ErrorContains(t, err, test.want.Error())
	}
	body := encoded(t, example)
	for n := range body {
		_, err := decode[sample](bytes.NewReader(body[:n]))
		require.Error(t, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encoded(f, example))
	for _, field := range []string{"Name", "Version", "Xattrs", "Modified", "Children"} {
		f.Add(encoded(f, map[string]*int{field: nil}))
	}
	for _, test := range malformed {
		f.Add(test.body)
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		msg, err := decode[sample](bytes.NewReader(body))
		if err != nil {
			require.Zero(t, msg)
		}
	})
}
