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

// random makes the tests' random choices. One seed always gives the same ones.
type random struct {
	*rand.Rand
	source *rand.ChaCha8
}

func newRandom(seed uint64) *random {
	var key [32]byte
	binary.LittleEndian.PutUint64(key[:], seed)
	source := rand.NewChaCha8(key)
	return &random{rand.New(source), source}
}

func pick[T any](r *random, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r *random) percent(chance int) bool { return r.IntN(100) < chance }

func (r *random) choose(actions []action) func() {
	total := 0
	for _, a := range actions {
		total += a.weight
	}
	roll := r.IntN(total)
	for ; roll >= actions[0].weight; actions = actions[1:] {
		roll -= actions[0].weight
	}
	return actions[0].do
}

// size returns a length or an offset: mostly small, and often at a boundary.
func (r *random) size() int {
	switch roll := r.IntN(200); {
	case roll < 16:
		return 0
	case roll < 100:
		return r.IntN(200)
	case roll < 120:
		return r.near(4096 * (1 + r.IntN(3)))
	case roll < 180:
		return r.IntN(20_000)
	case roll < 192:
		return r.IntN(300_000)
	case roll < 197:
		return r.near(chunkSize * (1 + r.IntN(2)))
	case roll < 199:
		return r.near(wholeFetchSize)
	default:
		return r.IntN(maxSize)
	}
}

func (r *random) near(boundary int) int { return boundary + pick(r, -100, -1, 0, 0, 1, 100) }

func (r *random) offset() int64 { return int64(r.size()) }

func (r *random) bytes(size int) []byte {
	data := make([]byte, size)
	_, _ = r.source.Read(data) // never fails
	return data
}

// mode returns permissions, now and then with setuid, setgid or the sticky bit.
func (r *random) mode() uint32 {
	if r.percent(15) {
		return r.Uint32N(0o10000)
	}
	return r.Uint32N(0o1000)
}
