package history

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestIdentifyTellsWholeFromPart(t *testing.T) {
	value := NewValue(7, 100)
	for size, want := range map[int]bool{100: true, 99: false, 8: false} {
		got, whole, err := Identify(value.Bytes()[:size])
		require.NoError(t, err)
		assert.Equal(t, value, got)
		assert.Equal(t, want, whole, "%d bytes", size)
	}
}

func TestIdentifyRejectsAnyWrongByte(t *testing.T) {
	data := NewValue(7, 100).Bytes()
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		_, _, err := Identify(flipped)
		assert.Error(t, err, "byte %d", i)
	}
	_, _, err := Identify(append(data, 0))
	assert.Error(t, err, "a byte too many")
}
