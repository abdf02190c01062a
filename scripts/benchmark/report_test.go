package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestReport(t *testing.T) {
	s := smallSuite(6000, 2000)
	s.workloads = []workload{write, remoteRead}
	writes, reads := column{s.name, write.name}, column{s.name, remoteRead.name}
	measured := rates{
		{"ext4", writes}: {8000, 8000},
		{"p", writes}:    {1000, 1000}, {"p", reads}: {10, 10},
		{"q", writes}: {500, 500}, {"q", reads}: {10, 30},
		{"new", writes}: {3000, 1000}, {"new", reads}: {60, 60},
	}
	ext4, newcomer := contestant{name: "ext4", role: backing}, contestant{name: "new", role: subject}
	p, q := contestant{name: "p", role: peer}, contestant{name: "q", role: peer}

	require.Equal(t, `Rounds: 2; small: 2,000 blocks of 6,000 bytes, in blocks/s.

| Median | small write | small remote read |
|---|--:|--:|
| ext4 | 8,000 |  |
| p | 1,000 | 10 |
| q | 500 | 20 |
| new | 2,000 | 60 |

| Ratio | small write | small remote read |
|---|--:|--:|
| new / the better peer | 2.00× | 3.00× |
| new / the backing filesystem | 0.25× |  |
`, report(contestOf(s, ext4, p, q, newcomer), measured))

	require.NotContains(t, report(contestOf(s, ext4, newcomer), measured), "peer")
	require.NotContains(t, report(contestOf(s, ext4, p, q), measured), "Ratio")
}
