package history

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// set and take are steps on a flag. A take needs it set, and clears it.
type (
	set  struct{}
	take struct{}
)

func (set) Apply(bool) (next, possible bool)        { return true, true }
func (take) Apply(isSet bool) (next, possible bool) { return false, isSet }

func TestManyCallsOfUnknownOutcomeAreSearchedQuickly(t *testing.T) {
	const count = 100
	at := func(second int) time.Time { return time.Unix(int64(second), 0) }
	check := func(takes, lastSetAt int) error {
		events := []Event[bool]{{Span{Call: at(lastSetAt), Return: at(10 * count)}, set{}}}
		for range count - 1 {
			events = append(events, Event[bool]{Span{Call: at(0), Return: at(10 * count)}, set{}})
		}
		for n := range takes {
			events = append(events, Event[bool]{Span{Call: at(2*n + 1), Return: at(2*n + 2)}, take{}})
		}
		return Check(false, events)
	}
	require.NoError(t, check(count, 2*count-1))
	require.ErrorContains(t, check(count, 2*count+1), "not linearizable")
	require.ErrorContains(t, check(count+1, 0), "not linearizable")
}
