package codec

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/blockfs/blockfs/internal/block"
)

type (
	Promoted struct {
		Number int32 `msgpack:",omitempty"`
		Sums   block.Sums
	}
	BehindPointer struct{ Flag bool }
	Shadowed      struct{ Text string }
	allOptional   struct {
		Small uint8   `msgpack:",omitempty"`
		Ratio float64 `msgpack:"r,omitempty"`
	}
)

// everyForm has a field of each kind that the codec treats in its own way.
type everyForm struct {
	Text string
	Promoted
	*BehindPointer
	Shadowed
	Skipped  int         `msgpack:"-"`
	Optional allOptional `msgpack:",omitempty"`
	Pointer  *int64      `msgpack:",omitempty"`
	Bytes    []byte      `msgpack:",omitempty"`
	Names    []string
	Lists    [][]*allOptional
	ByName   map[string]allOptional `msgpack:",omitempty"`
	Digest   [4]byte
	Pair     [2]uint64
}

func encodedByLibrary[T any](t require.TestingT, value T) []byte {
	var data bytes.Buffer
	encoder := msgpack.NewEncoder(&data)
	encoder.UseCompactInts(true)
	require.NoError(t, encoder.Encode(&value))
	return data.Bytes()
}

// What earlier builds stored was written by the library alone.
func TestTheBytesAreTheLibrarys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.Make[everyForm]().Draw(t, "value")
		theirs := encodedByLibrary(t, value)
		ours, err := Marshal(value)
		require.NoError(t, err)
		if len(value.ByName) < 2 { // or else the order is random
			require.Equal(t, theirs, ours)
		}
		var want everyForm
		require.NoError(t, msgpack.Unmarshal(theirs, &want))
		for _, data := range [][]byte{theirs, ours} {
			got, err := Unmarshal[everyForm](data)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}

func TestATimeIsOmittedOnlyIfItIsZero(t *testing.T) {
	type stamped struct {
		At time.Time `msgpack:",omitempty"`
	}
	for _, value := range []stamped{{}, {time.Unix(0, 0)}} {
		require.Equal(t, encodedByLibrary(t, value), encoded(t, value))
	}
}

type strictList struct{ Items []allOptional }

func (*strictList) RefuseUnknownFields() {}

func TestAStrictStructSkipsOnlyOptionalFields(t *testing.T) {
	with := func(name string) []byte { return encoded(t, map[string][]map[string]int{"Items": {{name: 1}}}) }
	_, err := Unmarshal[strictList](with("?Hint"))
	require.NoError(t, err)
	_, err = Unmarshal[strictList](with("Quota"))
	require.ErrorContains(t, err, `unknown field "Quota"`)
	_, err = Unmarshal[struct{ Items []allOptional }](with("Quota"))
	require.NoError(t, err)
}
