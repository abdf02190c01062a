// Package repair is the leader's table of the versions that have too few or too many
// replicas, and of the attempts to put that right.
//
// A need is one such version. A survey is a review of every version in the catalog,
// which finds the needs that no single change to a version's copies would show. The
// grace is a delay before a need falls due, in which a node that has gone may restart.
//
// The table reads no clock and does no I/O. The leader's mutex guards it.
package repair

import (
	"iter"
	"maps"
	"time"

	"github.com/blockfs/blockfs/internal/block"
)

// Grace is how long a node that has gone may take to restart, before its replicas
// are made again.
const Grace = 10 * time.Second

// Table holds the needs of one term.
type Table struct {
	needs      map[block.VersionID]*Need
	graceEnded time.Time // needs that were found before this have no grace

	surveyWanted  bool
	surveyDelay   time.Duration // for the needs that the wanted survey finds
	surveyRunning bool
}

// New returns an empty table.
func New() *Table { return &Table{needs: map[block.VersionID]*Need{}} }

// Get returns a version's need, or nil.
func (t *Table) Get(id block.VersionID) *Need { return t.needs[id] }

// Add records a need that falls due after a delay, unless the version has one already.
func (t *Table) Add(id block.VersionID, now time.Time, delay time.Duration) {
	if t.needs[id] == nil {
		t.needs[id] = &Need{Version: id, found: now, due: now.Add(delay)}
	}
}

// Remove removes a version's need, if it has one.
func (t *Table) Remove(id block.VersionID) { delete(t.needs, id) }

// All yields the needs, in no order. The table may change during the loop.
func (t *Table) All() iter.Seq[*Need] {
	return func(yield func(*Need) bool) {
		if len(t.needs) == 0 { // a map never shrinks, and a loop over it costs as much as when it was largest
			t.needs = map[block.VersionID]*Need{}
		}
		maps.Values(t.needs)(yield)
	}
}

// IsDue reports whether it is time to assign a task for a need.
func (t *Table) IsDue(n *Need, now time.Time) bool {
	return !n.assigned && (!n.due.After(now) || !n.stuck && !n.found.After(t.graceEnded))
}

// EndGrace makes the needs so far due, except those that are stuck, and asks for a
// survey with no delay.
func (t *Table) EndGrace(now time.Time) {
	t.graceEnded = now
	t.SurveyNow()
}

// Survey asks for a survey, with at least this delay for the needs that it finds.
func (t *Table) Survey(delay time.Duration) {
	t.surveyWanted, t.surveyDelay = true, max(t.surveyDelay, delay)
}

// SurveyNow is Survey(0), but it overrides a longer delay.
func (t *Table) SurveyNow() { t.surveyWanted, t.surveyDelay = true, 0 }

// BeginSurvey starts the survey that has been asked for, if any, and returns its delay.
func (t *Table) BeginSurvey() (delay time.Duration, wanted bool) {
	delay, wanted = t.surveyDelay, t.surveyWanted
	t.surveyWanted, t.surveyDelay, t.surveyRunning = false, 0, wanted
	return delay, wanted
}

// EndSurvey ends the survey that BeginSurvey started.
func (t *Table) EndSurvey() { t.surveyRunning = false }

// Surveying reports whether a survey has been asked for or is running.
func (t *Table) Surveying() bool { return t.surveyWanted || t.surveyRunning }
