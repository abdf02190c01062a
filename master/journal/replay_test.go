package journal

import (
	"bytes"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/master/catalog"
)

func mustEncode(t *testing.T, op *catalog.Txn) []byte {
	record, err := catalog.EncodeRecord(op)
	require.NoError(t, err)
	return record
}

func removalOf(name string) *catalog.Txn {
	return catalog.NewTxn(0, catalog.Op{Remove: &catalog.Remove{At: catalog.Key{Dir: block.Root, Name: name}}})
}

func TestRecordThatCannotBeReplayedStopsTheJournal(t *testing.T) {
	unknown := bytes.NewBuffer([]byte{catalog.Format})
	require.NoError(t, codec.Encode(unknown, &struct{ Teleport struct{ Ino int } }{}))
	for cause, bad := range map[string]struct {
		record []byte
		stamp  stamp
	}{
		"unknown to this blockfs":  {unknown.Bytes(), stamp{}},
		"once changed the catalog": {mustEncode(t, removalOf("missing")), stamp{Changes: new(uint64(1))}},
		"follows change 2":         {mustEncode(t, history()[1]), stamp{Changes: new(uint64(2))}},
	} {
		t.Run(cause, func(t *testing.T) {
			g := newGroup(t)
			g.alone(func(term *Term) {
				applyAll(t, term, history()[:1])
				require.NoError(t, term.Sync())
				require.NoError(t, term.raft.ApplyLog(raft.Log{Data: bad.record, Extensions: bad.stamp.on(bad.record)}, 0).Error())
				require.ErrorContains(t, term.Err(), cause)
				require.Error(t, term.Apply(history()[1]).Err)
			})
			_, err := Read(g.path("a"), "a")
			require.ErrorContains(t, err, cause)

			j, _, err := g.tryOpen("a")
			if err == nil {
				<-j.Broken()
				_, leading := j.Lead()
				require.Error(t, leading)
				err = j.Err()
			}
			require.ErrorContains(t, err, cause)
		})
	}
}

func TestOperationAheadOfTheLogThatNoLongerAppliesIsNotSkipped(t *testing.T) {
	g := newGroup(t)
	g.alone(func(term *Term) {
		applyAll(t, term, history()[:1])
		require.NoError(t, term.Sync())
		term.ahead.apply(history()[1], mustEncode(t, removalOf("missing"))) //nolint:errcheck // it succeeds, and the file says otherwise
		applyAll(t, term, history()[3:4])
		term.ahead.owed = nil
	})
	_, err := Read(g.path("a"), "a")
	require.ErrorContains(t, err, "once changed the catalog")
}

func TestUnknownOperationIsNotLogged(t *testing.T) {
	term, _ := pair(t, func(addr string) string { return addr })
	before := term.Length()
	require.ErrorIs(t, term.Apply(catalog.NewTxn(1, catalog.Op{})).Err, block.ErrInvalid)
	require.Equal(t, before, term.Length())
	require.NoError(t, term.Err())
}
