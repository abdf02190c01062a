package main

import (
	"encoding"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func requireParsing[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](t *testing.T, good map[string]T, bad ...string) {
	t.Helper()
	for text, want := range good {
		var got T
		require.NoError(t, P(&got).UnmarshalText([]byte(text)), "%q", text)
		require.Equal(t, want, got, "%q", text)
	}
	for _, text := range bad {
		require.Error(t, P(new(T)).UnmarshalText([]byte(text)), "%q", text)
	}
}

func TestSizes(t *testing.T) {
	requireParsing(t, map[string]size{
		"1048576": 1 << 20, "1024k": 1 << 20, "10MiB": 10 << 20, "10mb": 10 << 20, "512m": 512 << 20, "4G": 4 << 30,
		"4 GiB": 4 << 30, " 4g\n": 4 << 30, "1.5G": 3 << 29, "2T": 2 << 40, "1PiB": 1 << 50,
	}, "", "G", "0", "512", "1023k", "-1G", "2P", "99999999999999999999G", "1e400", "NaN", "4 gigs", "4GG", "1,5G", "50%")
}

func TestAmounts(t *testing.T) {
	requireParsing(t, map[string]amount{"1": 1, "4k": 4 << 10, "500M": 500 << 20, "1PiB": 1 << 50}, "", "0", "0.1", "-1", "2P", "lots")
}

func TestNumbersAreDecimal(t *testing.T) {
	requireParsing(t, map[string]number{
		"0": 0, "010": 10, "08": 8, "7\n": 7, "9223372036854775807": 1<<63 - 1,
	}, "", "-1", "+1", "0x10", "1_000", "1.0", "1e3", "9223372036854775808")
}

func TestDisks(t *testing.T) {
	relative, err := filepath.Abs("data")
	require.NoError(t, err)
	requireParsing(t, map[string]disk{
		"/mnt/ssd":              {Dir: "/mnt/ssd"},
		"/mnt//ssd/":            {Dir: "/mnt/ssd"},
		"/mnt/ssd:100G":         {Dir: "/mnt/ssd", Budget: 100 << 30},
		"/mnt/my disk/:1.5 GiB": {Dir: "/mnt/my disk", Budget: 3 << 29},
		"/mnt/pci-00:1f/ssd":    {Dir: "/mnt/pci-00:1f/ssd"},
		"/mnt/a:b/":             {Dir: "/mnt/a:b"},
		"/mnt/a:b:1G":           {Dir: "/mnt/a:b", Budget: 1 << 30},
		"data:1G":               {Dir: relative, Budget: 1 << 30},
	}, "", ":1G", "/mnt/ssd:", "/mnt/ssd:0", "/mnt/ssd:100", "/mnt/ssd:1OG", "/mnt/ssd:-1G")
}

func TestAddresses(t *testing.T) {
	requireParsing(t, map[string]address{
		"10.0.0.5:9000": "10.0.0.5:9000", "10.0.0.5": "10.0.0.5:7740", "node-1.example\n": "node-1.example:7740",
		"localhost:0": "localhost:0", ":9000": ":9000", "::1": "[::1]:7740", "[::1]": "[::1]:7740", "[::1]:9000": "[::1]:9000",
	}, "", " ", ":", "host:", "host:port", "host:65536", "host:-1", "host:1:2", "http://host:9000", "two hosts", "/mnt/a")
}
