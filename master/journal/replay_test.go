package journal

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
	"github.com/blockfs/blockfs/master/catalog"
)

func mustEncode(t *testing.T, txn *catalog.Txn) []byte {
	encoded, err := catalog.EncodeRecord(txn)
	require.NoError(t, err)
	return encoded
}

// requireStopped checks that the first journal can neither be read offline nor lead.
func (g *cluster) requireStopped(cause string) {
	_, err := Read(g.path("a"), "a")
	require.ErrorContains(g.t, err, cause)

	j, _ := g.open("a")
	<-j.Broken()
	_, err = j.Lead()
	require.Error(g.t, err)
	require.ErrorIs(g.t, j.Err(), ErrReplay)
	require.ErrorContains(g.t, j.Err(), cause)
}

func TestRecordThatCannotBeReplayedStopsTheJournal(t *testing.T) {
	unknown := bytes.NewBuffer([]byte{catalog.Format})
	require.NoError(t, codec.Encode(unknown, &struct{ Teleport struct{ Ino int } }{}))
	for cause, bad := range map[string]record{
		"unknown to this blockfs":  {plainRecord, 0, unknown.Bytes()},
		"once changed the catalog": {appliedRecord, 1, mustEncode(t, removalOf("missing"))},
		"follows change 2":         {plainRecord, 2, mustEncode(t, history(1, 2)[0])},
	} {
		t.Run(cause, func(t *testing.T) {
			g := newCluster(t)
			g.alone(func(term *Term) {
				applyAll(t, term, history(0, 1))
				require.ErrorIs(t, term.commit(bad.encode(), newProposal(), false).Err, block.ErrUnreachable)
				require.ErrorContains(t, term.Err(), cause)
				require.Error(t, term.Apply(history(1, 2)[0]).Err)
			})
			g.requireStopped(cause)
		})
	}
}

func TestTransactionThatNoLongerAppliesIsNotSkipped(t *testing.T) {
	for name, next := range map[string]func(*Term) error{
		"before another": func(term *Term) error { return term.Apply(history(2, 3)[0]).Err },
		"before a sync":  (*Term).Sync,
	} {
		t.Run(name, func(t *testing.T) {
			g := newCluster(t)
			g.alone(func(term *Term) {
				applyAll(t, term, history(0, 1))
				p := newProposal()
				p.txn = history(1, 2)[0] // it succeeds, and the log says otherwise
				require.NoError(t, term.commit(record{plainRecord, 1, mustEncode(t, removalOf("missing"))}.encode(), p, true).Err)
				require.NoError(t, next(term))
			})
			g.requireStopped("once changed the catalog")
		})
	}
}

func TestRecordOfANewerFormatStopsTheJournal(t *testing.T) {
	for name, bad := range map[string]record{
		"transaction": {plainRecord, 0, []byte{catalog.Format + 1, 0x80}},
		"record":      {appliedRecord + 1, 0, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := newCluster(t)
			g.alone(func(term *Term) {
				require.Error(t, term.commit(bad.encode(), newProposal(), false).Err)
				require.ErrorIs(t, term.Err(), block.ErrRefused)
				require.Error(t, term.Apply(history(0, 1)[0]).Err)
				require.Error(t, newCompactor(term.storage, term.machine, term.consensus, quiet).compact(), "a snapshot would bury the record")
			})
			_, _, err := g.tryOpen("a")
			require.ErrorIs(t, err, block.ErrRefused)
		})
	}
}

func TestUnknownOperationIsNotLogged(t *testing.T) {
	newCluster(t).alone(func(term *Term) {
		before := term.Length()
		require.ErrorIs(t, term.Apply(catalog.NewTxn(1, catalog.Op{})).Err, block.ErrInvalid)
		require.ErrorIs(t, term.Apply(padding(maxRecord)).Err, block.ErrTooLarge)
		require.Equal(t, before, term.Length())
		require.NoError(t, term.Err())
	})
}
