package main

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// results holds, for each workload's title, every contestant's figure in each round.
type results map[string]map[contestantName][]float64

func (r results) add(title string, who contestantName, value float64) {
	if r[title] == nil {
		r[title] = map[contestantName][]float64{}
	}
	r[title][who] = append(r[title][who], value)
}

// median is 0 if there are no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// loadResults returns what earlier stages saved, if any did.
func loadResults(path string) (results, error) {
	r := results{}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	return r, json.Unmarshal(text, &r)
}

func (r results) save(path string) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}
