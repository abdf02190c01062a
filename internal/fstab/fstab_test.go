package fstab

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var known = []string{"join", "master", "state-dir", "disk"}

func TestFlags(t *testing.T) {
	for entry, want := range map[Entry]string{
		{Source: "none", Options: "rw,defaults,_netdev,nofail,noauto,x-systemd.requires=a.service,X-mount.mkdir"}:    "--source=none",
		{Source: "a,b:9000", Options: "master,STATE_DIR=/S,disk=/a:1G,disk=/b=c"}:                                    "--source=a,b:9000 --join=a,b:9000 --master --state-dir=/S --disk=/a:1G --disk=/b=c",
		{Source: "blockfs", Options: `join="a,b",,noexec,user=me`}:                                                   "--source=blockfs --join=a,b --noexec=true",
		{Source: "none", Options: "allow_other,lazytime,disk=/a:1G,/b,x-systemd.automount,join=10.0.0.1,b:9,master"}: "--source=none --allow-other --disk=/a:1G,/b --join=10.0.0.1,b:9 --master",
		{Source: "None", Options: "shiny", Sloppy: true}:                                                             "--source=None",
	} {
		flags, err := entry.Flags(known)
		require.NoError(t, err)
		require.Equal(t, want, strings.Join(flags, " "))
	}
}

func TestRefusals(t *testing.T) {
	for entry, want := range map[Entry]string{
		{Options: "mastre"}:                 `unknown option "mastre", did you mean "master"?`,
		{Options: "uid=1000", Sloppy: true}: `cannot be mounted with the option "uid"`,
		{Options: "netdev"}:                 `did you mean "_netdev"?`,
		{Options: "ro", Sloppy: true}:       `cannot be mounted with the option "ro"`,
	} {
		_, err := entry.Flags(known)
		require.ErrorContains(t, err, want)
	}
}
