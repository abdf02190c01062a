package main

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/test/history"
)

func TestRegisterAllowsOnlyWhatCouldHaveHappened(t *testing.T) {
	one, two := contents{exists: true, value: history.NewValue(1, 100)}, contents{exists: true, value: history.NewValue(2, 100)}
	with := func(lines string) contents { return contents{exists: true, value: one.value, lines: lines} }
	type failed struct{ step }
	for what, c := range map[string]struct {
		steps []step
		good  bool
	}{
		"an overwrite":                    {[]step{wrote{one}, wrote{two}, saw{two}}, true},
		"a stale read":                    {[]step{wrote{one}, wrote{two}, saw{one}}, false},
		"a lost put":                      {[]step{wrote{one}, saw{absent}}, false},
		"a removed block back":            {[]step{wrote{one}, wrote{absent}, saw{one}}, false},
		"a failed put that is not":        {[]step{wrote{one}, failed{wrote{two}}, saw{one}}, true},
		"a failed put that is, late":      {[]step{wrote{one}, failed{wrote{two}}, saw{one}, saw{two}}, true},
		"a failed put undone":             {[]step{wrote{one}, failed{wrote{two}}, saw{two}, saw{one}}, false},
		"a lost append":                   {[]step{wrote{one}, appended("x"), saw{one}}, false},
		"a failed append that is":         {[]step{wrote{one}, failed{appended("x")}, saw{with("x")}}, true},
		"a failed append made twice":      {[]step{wrote{one}, failed{appended("x")}, saw{with("xx")}}, false},
		"an append to a failed put":       {[]step{failed{wrote{one}}, appended("x"), wrote{absent}}, true},
		"a failed removal":                {[]step{wrote{one}, failed{wrote{absent}}, saw{absent}}, true},
		"a new file, still empty":         {[]step{failed{created{}}, saw{empty}}, true},
		"a file emptied by an open":       {[]step{wrote{one}, created{}, saw{empty}}, false},
		"an exclusive create":             {[]step{exclusive{created{}}, present{}, wrote{absent}, exclusive{wrote{one}}}, true},
		"two exclusive creates":           {[]step{exclusive{wrote{one}}, exclusive{wrote{two}}}, false},
		"a create after a failed removal": {[]step{wrote{one}, failed{wrote{absent}}, exclusive{wrote{two}}}, true},
		"a listing of a failed put":       {[]step{failed{wrote{one}}, present{}}, true},
		"a listing of a removed file":     {[]step{wrote{one}, wrote{absent}, present{}}, false},
	} {
		var r register
		for i, s := range c.steps {
			span := history.Span{Call: time.Unix(int64(i), 0), Return: time.Unix(int64(i), 1)}
			if f, ok := s.(failed); ok {
				r.record(span, f.step, errors.New("no answer"))
			} else {
				r.record(span, s, nil)
			}
		}
		assert.Equal(t, c.good, r.checkAndReset(absent) == nil, what)
	}
}

func TestAnOutageUndoesOnlyWhatWasNotSynced(t *testing.T) {
	value := func(serial int) contents { return contents{exists: true, value: history.NewValue(serial, 100)} }
	one, two, three := value(1), value(2), value(3)
	for what, c := range map[string]struct {
		synced, unsynced, after []step
		good                    bool
	}{
		"nothing undone":               {[]step{wrote{one}}, []step{wrote{two}}, []step{saw{two}}, true},
		"all undone":                   {[]step{wrote{one}}, []step{wrote{two}, wrote{absent}}, []step{saw{one}}, true},
		"the last change undone":       {[]step{wrote{one}}, []step{wrote{two}, wrote{absent}}, []step{saw{two}}, true},
		"a draft published again":      {[]step{wrote{one}}, []step{wrote{two}}, []step{saw{one}, saw{two}}, true},
		"a draft over a later put":     {[]step{wrote{one}}, []step{wrote{two}}, []step{wrote{three}, saw{two}}, false},
		"a synced put undone":          {[]step{wrote{one}, wrote{two}}, nil, []step{saw{one}}, false},
		"a synced removal undone":      {[]step{wrote{one}, wrote{absent}}, nil, []step{saw{one}}, false},
		"a stale read before the cut":  {[]step{wrote{one}}, []step{wrote{two}, saw{one}}, nil, false},
		"a put undone after the start": {[]step{wrote{one}}, nil, []step{wrote{two}, saw{one}}, false},
		"a change undone late":         {[]step{wrote{one}}, []step{wrote{two}}, []step{saw{two}, saw{one}}, false},
	} {
		var r register
		now := time.Unix(0, 0)
		tick := func() time.Time {
			now = now.Add(time.Second)
			return now
		}
		take := func(steps []step) time.Time {
			for _, s := range steps {
				r.record(history.Span{Call: tick(), Return: tick()}, s, nil)
			}
			return tick()
		}
		r.noteOutage(outage{synced: take(c.synced), cut: take(c.unsynced), restored: tick()})
		take(c.after)
		assert.Equal(t, c.good, r.checkAndReset(absent) == nil, what)
	}
}

func TestAnOutageExcusesOnlyOneAudit(t *testing.T) {
	r := register{outage: &outage{cut: time.Unix(5, 0), restored: time.Unix(6, 0)}}
	undoneCreate := func() error {
		r.record(history.Span{Call: time.Unix(1, 0), Return: time.Unix(2, 0)}, created{}, nil)
		r.record(history.Span{Call: time.Unix(7, 0), Return: time.Unix(8, 0)}, saw{absent}, nil)
		return r.checkAndReset(absent)
	}
	assert.NoError(t, undoneCreate())
	assert.Error(t, undoneCreate())
}

func TestRegisterRemembersTheLastAudit(t *testing.T) {
	var r register
	require.NoError(t, r.checkAndReset(empty))
	r.record(history.Span{}, saw{absent}, nil)
	assert.Error(t, r.checkAndReset(absent))
}

func TestScheduleFollowsFromTheSeed(t *testing.T) {
	assert.Equal(t, formatFaults(schedule(7, kinds, 40, false)), formatFaults(schedule(7, kinds, 100, false)[:40]))
	assert.NotEqual(t, formatFaults(schedule(7, kinds, 40, false)), formatFaults(schedule(8, kinds, 40, false)))
}

// formatFaults prints faults without the addresses of their data, which differ between schedules.
func formatFaults(faults []fault) (text string) {
	for _, f := range faults {
		also := f.also
		f.also = nil
		text += fmt.Sprintln(f, also)
	}
	return text
}

func TestTwoAtOnceComeAfterTheFirstRound(t *testing.T) {
	var doubles []int
	for i, f := range schedule(7, kinds, len(kinds)+7, false) {
		if f.also != nil {
			doubles = append(doubles, i-len(kinds))
		}
	}
	assert.Equal(t, []int{0, 3, 6}, doubles)
}

func TestTwoAtOnceLeaveEveryBlockACopy(t *testing.T) {
	shared := 0
	for _, f := range schedule(7, kinds, 2000, true) {
		require.False(t, f.also.has(destroysCopies|cutsPower) || f.has(stopsMajority), "%s, then %s", f.name, f.also.name)
		if f.also.sameVictim {
			shared++
			require.NotEqual(t, f.breaks, f.also.breaks)
		}
	}
	assert.Positive(t, shared)
}

func TestRecordsAllowOnlyWhatCouldBeThere(t *testing.T) {
	var r records
	for _, result := range []error{nil, nil, errors.New("no answer"), nil} {
		assert.Equal(t, result, r.add(func(int) error { return result }))
	}
	for what, c := range map[string]struct {
		found []int
		due   int
		good  bool
	}{
		"all":                       {[]int{1, 2, 3, 4}, 4, true},
		"all but a failed write":    {[]int{1, 2, 4}, 4, true},
		"an old version, in time":   {[]int{1}, 1, true},
		"an old version, too late":  {[]int{1, 2, 3}, 4, false},
		"nothing":                   {nil, 1, false},
		"a gap":                     {[]int{1, 4}, 0, false},
		"a record twice":            {[]int{1, 2, 4, 4}, 4, false},
		"a failed write, too late":  {[]int{1, 2, 4, 3}, 4, false},
		"a record that nobody made": {[]int{1, 2, 4, 5}, 4, false},
	} {
		assert.Equal(t, c.good, r.check(c.found, c.due) == nil, what)
	}
	r.reset([]int{1, 2, 4})
	assert.Error(t, r.check([]int{1, 2, 3, 4}, 4), "a failed write that shows after an audit")
}

func TestOneRoundHasEveryKind(t *testing.T) {
	var drawn []kind
	for _, f := range schedule(7, kinds, len(kinds), false) {
		drawn = append(drawn, f.kind)
	}
	assert.ElementsMatch(t, namesOf(kinds), namesOf(drawn))
}

func TestTrendTellsLeaksFromNoise(t *testing.T) {
	flat := func(series ...int64) bool {
		_, _, flat := gauge{slack: 2}.trend(series)
		return flat
	}
	assert.True(t, flat(1, 9, 15, 20, 21, 20, 22, 20, 21, 90, 21, 22), "a warm-up and a spike")
	assert.False(t, flat(20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31), "one more each time")
}
