package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// The two clusters take turns, so that whatever else the machine does falls on
// both. No old block is used twice, which the caches would answer.
const rounds, perRound = 10, fewBlocks / rounds / 2

func (p *process) path(i int) string { return filepath.Join(p.mount(), blockName(i)) }

func putBlock(p *process, i int) error { return os.WriteFile(p.path(i), blockBytes(i), 0o644) }

func removeBlock(p *process, i int) error { return os.Remove(p.path(i)) }

func statBlock(p *process, i int) error {
	_, err := os.Stat(p.path(i))
	return err
}

func readBlock(p *process, i int) error {
	data, err := os.ReadFile(p.path(i))
	if err == nil && !bytes.Equal(data, blockBytes(i)) {
		return fmt.Errorf("%s has the wrong bytes", p.path(i))
	}
	return err
}

// compareRates times one client on each of two mounts, which it leaves with the
// blocks that they had.
func compareRates(nodes [2]*process, blocks [2]int) error {
	steps := []struct {
		name  string
		do    func(*process, int) error
		half  int // of a round's blocks
		rates [2][]float64
	}{{name: "stat", do: statBlock}, {name: "read", do: readBlock, half: 1}, {name: "remove", do: removeBlock}, {name: "put", do: putBlock}}
	random := rand.New(rand.NewPCG(1, 1))
	order := [2][]int{random.Perm(blocks[0]), random.Perm(blocks[1])}
	for round := range rounds {
		for s := range steps {
			for side, p := range nodes {
				step, began := &steps[s], time.Now()
				for _, i := range order[side][(2*round+step.half)*perRound:][:perRound] {
					if err := step.do(p, i); err != nil {
						return err
					}
				}
				step.rates[side] = append(step.rates[side], perRound/time.Since(began).Seconds())
			}
		}
	}
	for _, step := range steps {
		few, many := median(step.rates[0]), median(step.rates[1])
		row(step.name+", at random", "%.0f a second, %.2f of the %.0f at %d blocks", many, many/few, few, blocks[0])
	}
	return nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
