package address

import (
	"net/netip"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/wire"
	"github.com/blockfs/blockfs/node/identity"
)

func config(t *testing.T, secret wire.Secret, join ...string) Config {
	state, err := identity.Inspect(identity.Options{Dir: filepath.Join(t.TempDir(), "state"), Join: join, Host: "a"})
	require.NoError(t, err)
	return Config{State: state, Secret: secret, Join: join, Timeout: time.Minute}
}

func TestAJoinerLearnsItsClusterAndKeepsItsPort(t *testing.T) {
	secret := wire.NewSecret()
	founder := config(t, secret)
	founder.Listen = "127.0.0.1:0"
	member, err := Listen(t.Context(), founder)
	require.NoError(t, err)
	defer member.Close()

	joiner := config(t, secret, member.Addr())
	endpoint, err := Listen(t.Context(), joiner)
	require.NoError(t, err)
	require.NoError(t, endpoint.Close())
	require.Equal(t, founder.State.Record().Cluster, joiner.State.Record().Cluster)
	again, err := TryListen(joiner, "")
	require.NoError(t, err)
	require.Equal(t, endpoint.Addr(), again)

	_, err = Listen(t.Context(), config(t, wire.NewSecret(), member.Addr()))
	require.ErrorIs(t, err, block.ErrRefused)
}

func TestANodeMovesOnlyWhenItMustOrItsFirstIPIsBack(t *testing.T) {
	first, second, third := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2"), netip.MustParseAddr("192.0.2.3")
	var none netip.Addr
	for name, test := range map[string]struct {
		local                []netip.Addr
		current, found, want netip.Addr
	}{
		"nothing changed":   {[]netip.Addr{first}, first, third, none},
		"first is lost":     {[]netip.Addr{second}, first, second, second},
		"no member answers": {nil, first, none, none},
		"second still good": {[]netip.Addr{second, third}, second, third, none},
		"first is back":     {[]netip.Addr{first, second}, second, third, first},
	} {
		next, moves := nextIP(first, test.current, func(ip netip.Addr) bool { return slices.Contains(test.local, ip) }, func() netip.Addr { return test.found })
		if require.Equal(t, test.want.IsValid(), moves, name); moves {
			require.Equal(t, test.want, next, name)
		}
	}
}
