package main

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/blockfs/blockfs/test/cluster"
)

// The two clusters take turns, so that whatever else the machine does affects both. Each round uses
// other blocks, so that no cache has the answers.
const rounds, perRound = 10, fewBlocks / rounds / 2

func putBlock(n *cluster.Node, i int) error {
	return os.WriteFile(n.Path(blockName(i)), blockBytes(i), 0o644)
}

func removeBlock(n *cluster.Node, i int) error { return os.Remove(n.Path(blockName(i))) }

func statBlock(n *cluster.Node, i int) error {
	_, err := os.Stat(n.Path(blockName(i)))
	return err
}

func readBlock(n *cluster.Node, i int) error {
	data, err := os.ReadFile(n.Path(blockName(i)))
	if err == nil && !bytes.Equal(data, blockBytes(i)) {
		return fmt.Errorf("%s has the wrong bytes", n.Path(blockName(i)))
	}
	return err
}

// compareRates times one client on each of two mounts. It puts back each block that it removes.
func compareRates(nodes [2]*cluster.Node, blocks [2]int) error {
	steps := []struct {
		name  string
		do    func(*cluster.Node, int) error
		half  int // which half of a round's blocks it uses
		rates [2][]float64
	}{{name: "stat", do: statBlock}, {name: "read", do: readBlock, half: 1}, {name: "remove", do: removeBlock}, {name: "put", do: putBlock}}
	random := rand.New(rand.NewPCG(1, 1))
	order := [2][]int{random.Perm(blocks[0]), random.Perm(blocks[1])}
	for round := range rounds {
		for s := range steps {
			for side, n := range nodes {
				step, began := &steps[s], time.Now()
				for _, i := range order[side][(2*round+step.half)*perRound:][:perRound] {
					if err := step.do(n, i); err != nil {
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
