package duplicate_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/gossip"
	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node/duplicate"
)

// meeting is two runs of one node that have found each other.
type meeting struct {
	otherIsEarlier, otherLeads, otherIsAlone, selfIsAlone bool
	overtaken                                             error // by a group of masters
}

func (m meeting) Duplicates() []gossip.Duplicate {
	return []gossip.Duplicate{{Earlier: m.otherIsEarlier}}
}
func (m meeting) Masters() []block.Node { return nil }
func (m meeting) IsAlone() bool         { return m.selfIsAlone }

func (m meeting) CheckAlone(context.Context, []block.Node, bool) error { return m.overtaken }

func TestWhichOfTwoRunsGivesWay(t *testing.T) {
	for m, givesWay := range map[meeting]bool{
		{otherIsEarlier: true}:                                       false, // the leader decides
		{otherLeads: true}:                                           true,
		{otherLeads: true, otherIsAlone: true}:                       false,
		{otherLeads: true, otherIsAlone: true, otherIsEarlier: true}: true,
		{otherLeads: true, selfIsAlone: true}:                        false,
		{selfIsAlone: true, otherIsEarlier: true}:                    true,
		{selfIsAlone: true, overtaken: block.ErrRefused}:             true,
	} {
		synctest.Test(t, func(t *testing.T) {
			w := duplicate.Watch(duplicate.Config{Gossip: m, Master: m, Leads: func(context.Context, block.Node) (bool, bool) {
				return m.otherLeads, m.otherIsAlone
			}})
			time.Sleep(time.Second)
			require.Equal(t, givesWay, w.Displaced().Err() != nil, "%+v", m)
			require.Equal(t, givesWay, w.Close() != nil, "%+v", m)
		})
	}
}
