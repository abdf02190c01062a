package node

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// Output is the state of a map output.
type Output struct {
	block.MapOutput
	Size       int64
	Partitions uint64
	Holders    []string // of its data
	Problem    string   // why it cannot be read, or ""
}

// Outputs describes the map outputs in a directory: those of one shuffle, or with
// nil all. One that has only begun to be written is left out.
func (n *Node) Outputs(ctx context.Context, dir block.Ino, shuffle *uint64, thorough bool, mayRead func(*catalog.Entry) bool) ([]Output, error) {
	files, err := n.LocateMatching(ctx, dir, func(name string) bool {
		output, _, ok := block.OutputOf(name)
		return ok && (shuffle == nil || output.Shuffle == *shuffle)
	}, false)
	if err != nil {
		return nil, err
	}
	published := map[string]Located{}
	for _, file := range files {
		if file.Version.ID != 0 {
			published[file.Name] = file
		}
	}
	var outputs []Output
	for name, file := range published {
		id, partner, _ := block.OutputOf(name)
		output := Output{MapOutput: id}
		switch _, whole := published[partner]; {
		case !whole:
			output.Problem = partner + " is missing"
		case name == id.IndexName():
			continue
		case !mayRead(file.Entry):
			output.Problem = block.ErrPermission.Error()
		default:
			if err := n.inspect(ctx, &output, file, thorough); err != nil {
				return nil, err
			}
		}
		outputs = append(outputs, output)
	}
	slices.SortFunc(outputs, func(a, b Output) int { return cmp.Or(cmp.Compare(a.Shuffle, b.Shuffle), cmp.Compare(a.Map, b.Map)) })
	return outputs, nil
}

// inspect fails only for what is no fault of the output's.
func (n *Node) inspect(ctx context.Context, output *Output, located Located, thorough bool) error {
	output.Size = located.Version.Length()
	for _, c := range located.Copies {
		output.Holders = append(output.Holders, c.Node.Name)
	}
	if output.Size > 0 && len(output.Holders) == 0 {
		output.Problem = "no live node holds its data"
		return nil
	}
	data, index, err := n.openOutput(ctx, located.Parent, output.MapOutput)
	if err == nil {
		defer index.close()
		output.Partitions = partitionsOf(index)
		checked := block.Slice{MapOutput: output.MapOutput}
		if thorough {
			checked.End = output.Partitions
		}
		_, err = readOffsets(ctx, index, data, checked)
	}
	if errors.Is(err, block.ErrInterrupted) || errors.Is(err, block.ErrUnreachable) {
		return err
	} else if err != nil {
		output.Problem = strings.TrimPrefix(err.Error(), "map output "+output.String()+": ")
	}
	return nil
}
