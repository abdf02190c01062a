package master

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/master/proto"
)

// A node decides to withdraw a version because its draft is still mapped. The mapping then
// ends, and another node looks the file up, before the withdrawal reaches the leader.
func TestALookupAsksAboutAVersionThatIsWithdrawnWhileItWaits(t *testing.T) {
	endpoint := newCluster(t).listen()
	defer endpoint.Close()
	synctest.Test(t, func(t *testing.T) {
		l := newBareLeader(t, "writer", "reader")
		l.term.endpoint = endpoint
		writer, reader := l.join("writer"), l.join("reader")
		writer.Node.Addr = endpoint.Addr()

		claim, _, err := l.claimNew(writer, "x")
		require.NoError(t, err)
		prepare := func() error {
			op := &catalog.Prepare{Ino: claim.File, Pending: catalog.Pending{Version: block.Version{ID: claim.Version, Level: block.DefaultLevel}}}
			_, err := l.publisher.prepare(writer, proto.PrepareRequest{Claim: claim.ID, Op: catalog.Op{Prepare: op}, OpID: l.newID()})
			return err
		}
		resolve := func(publish bool, flush uint64) error {
			op := &catalog.Resolve{Ino: claim.File, Version: claim.Version, Publish: publish}
			_, err := l.publisher.resolve(writer, proto.ResolveRequest{Claim: claim.ID, Op: catalog.Op{Resolve: op}, Release: publish, Flush: flush})
			return err
		}
		proto.CloseStateCall.Handle(endpoint, func(proto.CloseQuery) (proto.CloseState, error) {
			if err := prepare(); err != nil {
				return 0, err
			}
			return proto.Resolved, resolve(true, 0)
		})
		require.NoError(t, prepare())

		var reply proto.NamesReply
		go func() { reply, err = l.reader.lookup(reader, proto.LookupRequest{Key: inRoot("x")}) }()
		synctest.Wait()
		require.NoError(t, resolve(false, 1))
		synctest.Wait()
		require.NoError(t, err)
		require.Equal(t, claim.Version, reply.Names[0].Entry.Version.ID)
	})
}
