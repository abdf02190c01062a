package deferred

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

var (
	x, y, whole = catalog.Key{Dir: 5, Name: "x"}, catalog.Key{Dir: 5, Name: "y"}, catalog.Everything(5)
	start       = time.Unix(1000, 0)
	later       = start.Add(idleAfter)
)

// add defers a create whose file, claim and version all have one id.
func add(table *Table, name catalog.Key, id uint64) *Create {
	e := &catalog.Entry{Dirent: catalog.Dirent{Parent: name.Dir, Name: name.Name, Ino: block.Ino(id)}}
	return table.Add(proto.Claim{ID: id, File: e.Ino, Version: block.VersionID(id)}, e, start, func() bool { return true })
}

func granted(t *testing.T, key catalog.Key) (*Table, proto.Reservation) {
	table, r := New(), proto.Reservation{Key: key, Grant: 7}
	table.Grant(t.Context(), r, start)
	return table, r
}

func finish(table *Table, c *Create) {
	table.BeginSend(c)
	table.EndSend(c, nil)
}

func TestACreateNeedsAReservationAndAFreeName(t *testing.T) {
	require.Nil(t, add(New(), x, 1))
	table, _ := granted(t, whole)
	require.NotNil(t, add(table, x, 1))
	require.Nil(t, add(table, x, 2))

	table.BeginChange([]catalog.Key{y})
	require.Nil(t, add(table, y, 3))
	table.EndChange([]catalog.Key{y})
	require.NotNil(t, add(table, y, 3))
	require.Len(t, table.At(whole), 2)
	require.Len(t, table.At(catalog.Self(3)), 1)
	require.Empty(t, table.At(catalog.Self(5)), "every change in a directory touches that")
}

func TestAReservationOnOneNameServesOnce(t *testing.T) {
	table, _ := granted(t, x)
	require.Nil(t, add(table, y, 1))
	finish(table, add(table, x, 2))
	require.Nil(t, add(table, x, 3))
}

func TestAGrantThatArrivesAfterItsEndIsOnlyGivenBack(t *testing.T) {
	for name, end := range map[string]func(*Table, proto.Reservation){
		"recalled": func(table *Table, r proto.Reservation) { table.Recall(t.Context(), []proto.Reservation{r}) },
		"granted again and released": func(table *Table, r proto.Reservation) {
			table.Grant(t.Context(), proto.Reservation{Key: r.Key, Grant: r.Grant + 1}, start)
			table.Report(0, later)
		},
	} {
		table, r := New(), proto.Reservation{Key: whole, Grant: 7}
		end(table, r)
		table.Grant(t.Context(), r, start)
		require.Nil(t, add(table, x, 1), name)
		require.Equal(t, []proto.Reservation{r}, table.Report(0, start).Released, name)
	}
}

func TestAGrantOfAnEndedEpochIsIgnored(t *testing.T) {
	epoch, end := context.WithCancel(t.Context())
	end()
	table := New()
	table.Grant(epoch, proto.Reservation{Key: whole, Grant: 7}, start)
	require.Nil(t, add(table, x, 1))
}

func TestAReportHoldsBackWhatADeferredCreateNeeds(t *testing.T) {
	table, r := granted(t, whole)
	c := add(table, x, 10)
	require.Equal(t, proto.ReservationReport{UnsentFrom: 10}, table.Report(20, later))
	require.Nil(t, add(table, y, 19), "the leader may take that version for garbage")

	finish(table, c)
	require.Equal(t, proto.ReservationReport{UnsentFrom: 30}, table.Report(30, start))
	require.Equal(t, []proto.Reservation{r}, table.Report(30, later).Released)
	require.Nil(t, add(table, y, 31))
}

func TestARegistrationKeepsOnlyTheDeferredNames(t *testing.T) {
	table, _ := granted(t, whole)
	c := add(table, x, 1)
	require.Equal(t, []catalog.Key{x}, table.Reset())
	require.True(t, table.BeginAttempt(c))
	require.False(t, table.Amend(1, func(e *catalog.Entry) *catalog.Entry { return e }))
	require.Nil(t, add(table, y, 2))

	finish(table, c)
	require.Equal(t, []proto.Reservation{{Key: x}}, table.Report(0, start).Released)
}

func TestOneCallerAtATimeSendsACreate(t *testing.T) {
	table, _ := granted(t, whole)
	c := add(table, x, 1)
	require.NotNil(t, table.BeginSend(c).Entry)
	require.False(t, table.Amend(1, func(e *catalog.Entry) *catalog.Entry { return e }))
	second := table.BeginSend(c)
	require.Nil(t, second.Entry)

	table.Retain(c)
	<-second.Wait
	require.NotNil(t, table.BeginSend(c).Entry)
	table.EndSend(c, proto.ErrNameLost)
	require.Equal(t, Turn{Failure: proto.ErrNameLost}, table.BeginSend(c))
	require.Empty(t, table.All())
}
