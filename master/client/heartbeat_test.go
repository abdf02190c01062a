package client

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/task"
	"github.com/blockfs/blockfs/master/proto"
)

func TestAHeartbeatsReplyDecidesWhetherNamesAreCached(t *testing.T) {
	for name, test := range map[string]struct {
		reply  proto.HeartbeatReply
		cached bool
	}{
		"a whole lease":          {cached: true},
		"no lease":               {reply: proto.HeartbeatReply{NoLease: true}},
		"a lease cut to nothing": {reply: proto.HeartbeatReply{LeaseCut: proto.LeaseDuration}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeLeader(t)
			answer(f, proto.HeartbeatCall, func(proto.HeartbeatRequest) (proto.HeartbeatReply, error) { return test.reply, nil })
			answer(f, proto.LookupCall, func(req proto.LookupRequest) (proto.NamesReply, error) {
				return proto.NamesReply{Names: []proto.NameInfo{{Key: req.Key, Entry: directory(2), Leased: true}}}, nil
			})
			f.registerAgain()
			_, err := f.Names.Lookup(t.Context(), inRoot("x"))
			require.NoError(t, err)
			_, cached := f.Names.Peek(inRoot("x"))
			require.Equal(t, test.cached, cached)
		})
	}
}

func TestAHeartbeatThatIsRefusedBringsAFullReport(t *testing.T) {
	f := newFakeLeader(t)
	held := block.Copy{Version: 1, Tiers: block.Disk}
	f.store.SetUnreported(held)
	reports := make(chan []block.Copy, 1)
	answer(f, proto.HeartbeatCall, func(req proto.HeartbeatRequest) (proto.HeartbeatReply, error) {
		if f.store.FullReports() == 1 {
			return proto.HeartbeatReply{}, block.ErrUnregistered
		}
		task.Offer(reports, req.Copies)
		return proto.HeartbeatReply{}, nil
	})
	f.Copies.ReportWithoutOrders()
	require.False(t, f.Registered())
	f.nextRegistration()
	require.Equal(t, []block.Copy{held}, <-reports)
}
