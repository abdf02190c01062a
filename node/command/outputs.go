package command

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

// Outputs describes the map outputs in a directory: those of one shuffle, or with nil all.
// One that has neither of its files published is left out. With thorough, it checks every
// offset of each index.
func (s *Service) Outputs(ctx context.Context, dir block.Ino, shuffle *uint64, thorough bool, mayRead func(*catalog.Entry) bool) ([]Output, error) {
	files, err := s.LocateMatching(ctx, dir, func(name string) bool {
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
		switch _, hasPartner := published[partner]; {
		case !hasPartner:
			output.Problem = partner + " is missing"
		case name == id.IndexName():
			continue // it is described with its data file
		case !mayRead(file.Entry):
			output.Problem = block.ErrPermission.Error()
		default:
			if output, err = s.describeOutput(ctx, id, file, thorough); err != nil {
				return nil, err
			}
		}
		outputs = append(outputs, output)
	}
	slices.SortFunc(outputs, func(a, b Output) int { return cmp.Or(cmp.Compare(a.Shuffle, b.Shuffle), cmp.Compare(a.Map, b.Map)) })
	return outputs, nil
}

// describeOutput fails only for what is no fault of the output's.
func (s *Service) describeOutput(ctx context.Context, id block.MapOutput, data Located, thorough bool) (output Output, err error) {
	output = Output{MapOutput: id, Size: data.Version.Length()}
	for _, c := range data.Copies {
		output.Holders = append(output.Holders, c.Node.Name)
	}
	if output.Size > 0 && len(output.Holders) == 0 {
		output.Problem = "no live node holds its data"
		return output, nil
	}
	output.Partitions, err = s.cfg.Outputs.Check(ctx, data.Parent, id, thorough)
	if errors.Is(err, block.ErrInterrupted) || errors.Is(err, block.ErrUnreachable) {
		return output, err
	} else if err != nil {
		output.Problem = strings.TrimPrefix(err.Error(), "map output "+id.String()+": ")
	}
	return output, nil
}
