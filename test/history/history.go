// Package history records what the clients of real mounts do and see, and checks that it is
// linearizable. Each caller defines its own state, and the steps that change it.
package history

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchLimit bounds a check, whose time can be exponential.
const searchLimit = time.Minute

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
	for _, e := range events {
		start := events[0].Call
		operations = append(operations, porcupine.Operation{Input: e.Step, Call: int64(e.Call.Sub(start)), Return: int64(e.Return.Sub(start))})
	}
	result, info := porcupine.CheckOperationsVerbose(specification(initial), operations, searchLimit)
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

func specification[S comparable](initial S) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return initial },
		Step: func(state, input, _ any) (bool, any) {
			next, possible := input.(Step[S]).Apply(state.(S))
			return possible, next
		},
	}
}
