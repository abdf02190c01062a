// Package history records what the clients of real mounts do and see, and checks that it is
// linearizable. Each caller defines its own state, and the steps that change it.
package history

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchLimit bounds a check, whose time can be exponential. It ends before the fault suite would report a hang.
const searchLimit = 40 * time.Second

// Step is an operation with its result, on a state of type S.
type Step[S comparable] interface {
	Apply(state S) (next S, possible bool)
}

// Span is the time in which a client's operation took effect.
type Span struct {
	Client       int
	Call, Return time.Time
}

// Timed runs a call, and returns its span.
func Timed(client int, call func() error) (Span, error) {
	start := time.Now()
	err := call()
	return Span{client, start, time.Now()}, err
}

// Event is a step, and when it was taken.
type Event[S comparable] struct {
	Span
	Step Step[S]
}

func (e Event[S]) String() string {
	const clock = "15:04:05.000000"
	return fmt.Sprintf("%s to %s, client %d: %T %+[4]v", e.Call.Format(clock), e.Return.Format(clock), e.Client, e.Step)
}

// Check looks for an order of the events that their spans and steps allow. If there is none, the
// error lists the events around the furthest point that any order reaches.
func Check[S comparable](initial S, events []Event[S]) error {
	const around = 15
	events = slices.SortedFunc(slices.Values(events), func(a, b Event[S]) int { return a.Call.Compare(b.Call) })
	var operations []porcupine.Operation
	inputs, groups := groupAlike(events)
	for i, e := range events {
		start := events[0].Call
		operations = append(operations, porcupine.Operation{Input: inputs[i], Call: int64(e.Call.Sub(start)), Return: int64(e.Return.Sub(start))})
	}
	result, info := porcupine.CheckOperationsVerbose(specification(initial, groups), operations, searchLimit)
	switch result {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("no order of %d steps was found in %v", len(events), searchLimit)
	}
	var longest []int
	if orders := info.PartialLinearizations()[0]; len(orders) > 0 {
		longest = slices.MaxFunc(orders, func(a, b []int) int { return cmp.Compare(len(a), len(b)) })
	}
	var lines strings.Builder
	for i := max(len(longest)-around, 0); i < min(len(longest)+around, len(events)); i++ {
		mark := "*"
		if slices.Contains(longest, i) {
			mark = " "
		}
		fmt.Fprintf(&lines, "\n%s %v", mark, events[i])
	}
	return fmt.Errorf("not linearizable from %+v after %d steps (* is left over):%s", initial, len(longest), lines.String())
}

// input is a step, and its place in a group of events that are alike.
type input[S comparable] struct {
	step  Step[S]
	group int // or noGroup
	rank  rune
}

const noGroup = -1

// groupAlike groups the events that have the same step and return at the same moment, as failed calls do.
// Those can change places in any order, so the search need only try them by the time of their calls, and
// not in all their subsets. The events must be sorted by that time.
func groupAlike[S comparable](events []Event[S]) (inputs []input[S], groups int) {
	inputs = make([]input[S], len(events))
	byReturn := map[time.Time][]int{}
	for i, e := range events {
		inputs[i] = input[S]{step: e.Step, group: noGroup}
		for _, earlier := range slices.Backward(byReturn[e.Return]) {
			if last := &inputs[earlier]; reflect.DeepEqual(last.step, e.Step) {
				if last.group == noGroup {
					last.group, groups = groups, groups+1
				}
				inputs[i].group, inputs[i].rank = last.group, last.rank+1
				break
			}
		}
		byReturn[e.Return] = append(byReturn[e.Return], i)
	}
	return inputs, groups
}

// progress is the state of a search.
type progress[S comparable] struct {
	state S
	taken string // for each group, a rune that counts its events so far; a slice could not be compared
}

func specification[S comparable](initial S, groups int) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return progress[S]{initial, string(make([]rune, groups))} },
		Step: func(before, taking, _ any) (possible bool, _ any) {
			p, in := before.(progress[S]), taking.(input[S])
			if in.group != noGroup {
				taken := []rune(p.taken)
				if taken[in.group] != in.rank {
					return false, p
				}
				taken[in.group]++
				p.taken = string(taken)
			}
			p.state, possible = in.step.Apply(p.state)
			return possible, p
		},
	}
}
