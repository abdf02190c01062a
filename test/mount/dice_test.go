//go:build mount

package mount

import (
	"encoding/binary"
	"math/rand/v2"
)

const (
	chunkSize      = 1 << 20 // the unit of checksums and transfers
	wholeFetchSize = 4 << 20 // larger blocks are fetched on demand
	maxSize        = 6 << 20
)

// dice makes the random choices. One seed always gives the same ones.
type dice struct {
	*rand.Rand
	source *rand.ChaCha8
}

func newDice(seed uint64) *dice {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	source := rand.NewChaCha8(key)
	return &dice{rand.New(source), source}
}

func pick[T any](d *dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d *dice) choose(actions []action) func() {
	total := 0
	for _, a := range actions {
		total += a.weight
	}
	roll := d.IntN(total)
	for ; roll >= actions[0].weight; actions = actions[1:] {
		roll -= actions[0].weight
	}
	return actions[0].do
}

// size returns a length or an offset: mostly small, and often at a boundary.
func (d *dice) size() int {
	switch roll := d.IntN(200); {
	case roll < 16:
		return 0
	case roll < 100:
		return d.IntN(200)
	case roll < 120:
		return d.near(4096 * (1 + d.IntN(3)))
	case roll < 180:
		return d.IntN(20_000)
	case roll < 192:
		return d.IntN(300_000)
	case roll < 197:
		return d.near(chunkSize * (1 + d.IntN(2)))
	case roll < 199:
		return d.near(wholeFetchSize)
	default:
		return d.IntN(maxSize)
	}
}

func (d *dice) near(boundary int) int { return boundary + pick(d, -100, -1, 0, 0, 1, 100) }

func (d *dice) offset() int64 { return int64(d.size()) }

func (d *dice) bytes(size int) []byte {
	data := make([]byte, size)
	_, _ = d.source.Read(data) // never fails
	return data
}

// mode returns permissions, now and then with setuid, setgid or the sticky bit.
func (d *dice) mode() uint32 {
	if d.percent(15) {
		return d.Uint32N(0o10000)
	}
	return d.Uint32N(0o1000)
}
