package catalog_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/master/catalog"
)

// fields is a struct as msgpack stores it.
type fields = map[string]any

// withField returns an encoded struct as a later build would write it: with one more
// field in the struct at a path. A list on the path stands for its first item.
func withField(t *testing.T, encoded []byte, path []string, name string) []byte {
	var top fields
	require.NoError(t, msgpack.Unmarshal(encoded, &top))
	at := top
	for _, step := range path {
		next := at[step]
		if list, ok := next.([]any); ok {
			next = list[0]
		}
		at = next.(fields)
	}
	at[name] = fields{"Any": []int{1, 2}}
	later, err := codec.Marshal(top)
	require.NoError(t, err)
	return later
}

func TestOnlyAnOptionalFieldOfARecordMayBeUnknown(t *testing.T) {
	txn := history()[4]
	record, err := catalog.EncodeRecord(txn)
	require.NoError(t, err)
	deepest := []string{"Ops", "Prepare", "Pending", "Version"}
	for depth := range len(deepest) + 1 {
		decoded, err := catalog.DecodeRecord(slices.Concat(record[:1], withField(t, record[1:], deepest[:depth], "?Hint")))
		require.NoError(t, err, deepest[:depth])
		require.Equal(t, txn, decoded)

		_, err = catalog.DecodeRecord(slices.Concat(record[:1], withField(t, record[1:], deepest[:depth], "Quota")))
		require.ErrorContains(t, err, `unknown to this blockfs: unknown field "Quota"`, deepest[:depth])
	}
}

func TestOnlyAnOptionalFieldOfAnOperationInAMessageMayBeUnknown(t *testing.T) {
	type request struct{ Op catalog.Op }
	sent := request{history()[1].Ops[0]}
	encoded, err := codec.Marshal(sent)
	require.NoError(t, err)
	received, err := codec.Unmarshal[request](withField(t, encoded, []string{"Op", "Create"}, "?Hint"))
	require.NoError(t, err)
	require.Equal(t, sent, received)
	_, err = codec.Unmarshal[request](withField(t, encoded, []string{"Op", "Create"}, "Device"))
	require.ErrorContains(t, err, "Device")
}

func TestOnlyAnOptionalFieldOfASnapshotsHeaderMayBeUnknown(t *testing.T) {
	c := catalogAfter(t, history())
	snapshot := encode(t, c.Snapshot())
	size, sizeLength := binary.Uvarint(snapshot[1:])
	header, rest := snapshot[1+sizeLength:][:size], snapshot[1+sizeLength+int(size):]
	later := func(path []string, name string) *bytes.Reader {
		header := withField(t, header, path, name)
		return bytes.NewReader(slices.Concat(snapshot[:1], binary.AppendUvarint(nil, uint64(len(header))), header, rest))
	}
	for _, path := range [][]string{nil, {"History", "Starts"}, {"Fallbacks"}} {
		restored := catalog.New()
		require.ErrorContains(t, restored.Restore(later(path, "Quotas")), "Quotas")
		require.NoError(t, restored.Restore(later(path, "?Totals")))
		require.Equal(t, entries(c), entries(restored))
	}
}

func TestRecordThatIsNotUnderstoodDoesNotDecode(t *testing.T) {
	pin, forget := fields{"SetPin": fields{"Ino": 1}}, fields{"Forget": fields{"Node": "a"}}
	for name, bad := range map[string]struct {
		format byte
		body   fields
	}{
		"an unknown operation":          {catalog.Format, fields{"Ops": []fields{pin, {"Clone": fields{}}}}},
		"only an optional operation":    {catalog.Format, fields{"Ops": []fields{{"?Clone": fields{}}}}},
		"two operations in one":         {catalog.Format, fields{"Ops": []fields{{"SetPin": pin["SetPin"], "Forget": forget["Forget"]}}}},
		"no operation":                  {catalog.Format, fields{"ID": 1}},
		"too many operations":           {catalog.Format, fields{"Ops": slices.Repeat([]fields{pin}, catalog.MaxOps+1)}},
		"a new type of file":            {catalog.Format, fields{"Ops": []fields{{"Create": fields{"Ino": 2, "Mode": syscall.S_IFMT}}}}},
		"a very long field name":        {catalog.Format, fields{"Ops": []fields{pin}, "?" + strings.Repeat("x", 100): 1}},
		"no operation, in format 1":     {1, fields{"ID": 1}},
		"a later operation in format 1": {1, fields{"MarkAbsent": fields{}}},
	} {
		t.Run(name, func(t *testing.T) {
			body, err := codec.Marshal(bad.body)
			require.NoError(t, err)
			_, err = catalog.DecodeRecord(append([]byte{bad.format}, body...))
			require.ErrorContains(t, err, "unknown to this blockfs")
		})
	}
}

func TestRecordOfAnotherFormatIsRefusedByNumber(t *testing.T) {
	_, err := catalog.DecodeRecord([]byte{catalog.Format + 1, 0x80})
	require.ErrorIs(t, err, block.ErrRefused)
	require.ErrorContains(t, err, "has format 3")
	require.ErrorIs(t, catalog.CheckRecordFormat(nil), block.ErrCorrupt)
}

func TestStructInsideAnExtensionDoesNotDecode(t *testing.T) {
	const hidden = "\x81\xa3Ops\xdd\x7f\xff\xff\xff" // a list of two billion operations
	_, err := catalog.DecodeRecord(append([]byte{catalog.Format, 0xc7, byte(len(hidden)), 1}, hidden...))
	require.ErrorContains(t, err, "not a map")
}

func TestInvalidTransactionIsNotEncoded(t *testing.T) {
	unknownType := catalog.Op{Create: &catalog.Create{At: inRoot("file"), Ino: 2, Mode: syscall.S_IFMT}}
	for _, txn := range []*catalog.Txn{catalog.NewTxn(1), catalog.NewTxn(1, catalog.Op{}), catalog.NewTxn(1, unknownType)} {
		_, err := catalog.EncodeRecord(txn)
		require.ErrorIs(t, err, block.ErrInvalid)
		require.ErrorIs(t, founded(t).Apply(txn).Err, block.ErrInvalid)
	}
}

func TestInvalidOperationThatTheReleaseLoggedIsRefusedAgain(t *testing.T) {
	body, err := codec.Marshal(fields{"ID": 1, "Create": fields{"At": inRoot("fifo"), "Ino": 2, "Mode": syscall.S_IFIFO}})
	require.NoError(t, err)
	txn, err := catalog.DecodeRecord(append([]byte{1}, body...))
	require.NoError(t, err, "it must not stop the master")
	require.ErrorIs(t, founded(t).Apply(txn).Err, block.ErrInvalid)
}
