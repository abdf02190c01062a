package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyAnOldKernelWithoutPtraceMissesAnExitStatus(t *testing.T) {
	for release, want := range map[string]Result{"5.15.0-91-generic": Warning, "6.9.3": Warning, "6.14.11": Warning, "6.15.0-rc1": OK, "7.0": OK} {
		require.Equal(t, want, visibility{exitInPidfd: hasPidfdExit(release)}.checkKilled().Result, release)
	}
	require.Equal(t, OK, visibility{mayTrace: true}.checkKilled().Result)
	require.Equal(t, OK, visibility{private: true}.checkKilled().Result)
}

func TestANodeOnTheHostSeesAllButWhatHidepidHides(t *testing.T) {
	for options, want := range map[string]Result{
		"rw": OK, "rw,hidepid=invisible": OK, "rw,gid=4,hidepid=noaccess": OK,
		"rw,gid=5,hidepid=invisible": Warning, "rw,hidepid=ptraceable": Warning,
	} {
		require.Equal(t, want, visibility{hostNamespace: true, hidden: hidesFrom(options, []string{"0", "4"})}.checkSeen().Result, options)
	}
}
