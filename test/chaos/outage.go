package main

import (
	"fmt"
	"time"

	"github.com/blockfs/blockfs/test/history"
)

// outage is a power cut to a majority of the masters. It may take each name back to what it was at
// some moment between synced and cut, and must do so before restored. Nothing else is forgiven.
type outage struct {
	synced   time.Time // all that was acknowledged before this had been synced
	cut      time.Time
	restored time.Time
}

// undoable is the state of a register in a history with an outage.
type undoable struct {
	now     contents
	durable contents // what the outage leaves
	undone  bool
}

// lastSync is the moment that the outage goes back to.
type lastSync struct{}

func (lastSync) Apply(u undoable) (undoable, bool) {
	u.durable = u.now
	return u, true
}

type undo struct{}

func (undo) Apply(u undoable) (undoable, bool) { return undoable{u.durable, u.durable, true}, true }

// once is a client's step.
type once struct{ step }

func (s once) Apply(u undoable) (_ undoable, possible bool) {
	u.now, possible = s.step.Apply(u.now)
	return u, possible
}

func (s once) String() string { return fmt.Sprintf("%T %+[1]v", s.step) }

// again is a second effect of a change that the outage may have undone. A node repeats a call that
// had no answer, and publishes a draft that it still has, but never over a later version.
type again struct{ once }

func (s again) Apply(u undoable) (undoable, bool) {
	if next, possible := s.once.Apply(u); possible && (!u.undone || u.now == u.durable || u.now == empty) {
		return next, true
	}
	return u, true
}

// check is history.Check for a history with this outage. Only a change that a successful call may
// have observed is considered for a second effect, which may come until the history's end.
func (o outage) check(initial contents, events []history.Event[contents], wasObserved func(step) bool, end time.Time) error {
	all := []history.Event[undoable]{
		{Span: history.Span{Call: o.synced, Return: o.cut}, Step: lastSync{}},
		{Span: history.Span{Call: o.cut.Add(time.Nanosecond), Return: o.restored}, Step: undo{}},
	}
	for _, e := range events {
		all = append(all, history.Event[undoable]{Span: e.Span, Step: once{e.Step}})
		if isChange(e.Step) && e.Call.Before(o.cut) && e.Return.After(o.synced) && wasObserved(e.Step) {
			e.Return = end
			all = append(all, history.Event[undoable]{Span: e.Span, Step: again{once{e.Step}}})
		}
	}
	return history.Check(undoable{now: initial}, all)
}
