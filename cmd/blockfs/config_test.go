package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/adrg/xdg"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

const sampleConfig = `# A node.
join = ["10.0.0.1", "10.0.0.2:9000"]
master = true
rack = 7
memory = "4G"
state-dir = "/var/état"
disk = ["/ssd:1G", "/hdd"]
timeout = "5s"
`

var sampleFlags = nodeFlags{
	Join: []address{"10.0.0.1:7740", "10.0.0.2:9000"}, Master: true, Rack: "7", Memory: 4 << 30, StateDir: "/var/état",
	Disk: []disk{{Dir: "/ssd", Budget: 1 << 30}, {Dir: "/hdd"}}, Timeout: timeLimit(5 * time.Second),
}

// withConfig parses `serve ARGS`, with a file that the environment names.
func withConfig(t *testing.T, text string, args ...string) (nodeFlags, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "node.toml")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	t.Setenv("BLOCKFS_CONFIG", path)
	var table commands
	_, err := newParser(&table).Parse(append([]string{"serve"}, args...))
	return table.Serve.Flags, err
}

func TestConfigAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleConfig)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean":            sampleConfig,
		"BOM and CRLF":     "\ufeff" + strings.ReplaceAll(sampleConfig, "\n", "\r\n"),
		"UTF-16":           utf16,
		"no final newline": strings.TrimSpace(sampleConfig),
		"other spellings":  strings.NewReplacer("state-dir", "STATE_DIR", `"4G"`, "4294967296", "true", `"yes"`, "5s", " 5S").Replace(sampleConfig),
		"list as text":     strings.Replace(sampleConfig, `["10.0.0.1", "10.0.0.2:9000"]`, `"10.0.0.1, 10.0.0.2:9000"`, 1),
	} {
		got, err := withConfig(t, text)
		require.NoError(t, err, name)
		want := sampleFlags
		want.Config, want.RepairRate, want.ScrubInterval = got.Config, 256<<20, timeLimit(7*24*time.Hour)
		require.Equal(t, want, got, name)
	}
}

func TestFlagsComeBeforeVariablesBeforeTheFile(t *testing.T) {
	t.Setenv("BLOCKFS_RACK", "variable")
	t.Setenv("BLOCKFS_JOIN", "none")
	t.Setenv("BLOCKFS_MEMORY", "2G")
	got, err := withConfig(t, sampleConfig, "--memory", "1G", "--disk", "/flag", "--master=false")
	require.NoError(t, err)
	require.Equal(t, size(1<<30), got.Memory)
	require.Equal(t, disks{{Dir: "/flag"}}, got.Disk)
	require.False(t, got.Master)
	require.Equal(t, "variable", got.Rack)
	require.Empty(t, got.Join)
	require.Equal(t, "/var/état", got.StateDir)
}

func TestPathsStartAtTheFile(t *testing.T) {
	got, err := withConfig(t, "secret-file = 'secret'\ndisk = 'data:1G'")
	require.NoError(t, err)
	dir := filepath.Dir(got.Config)
	require.Equal(t, dir+"/secret", got.SecretFile)
	require.Equal(t, disks{{Dir: dir + "/data", Budget: 1 << 30}}, got.Disk)
}

func TestMistakesInAConfigAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`memroy = "4G"`:                 `unknown key "memroy", did you mean "memory"?`,
		`secretfile = "x"`:              `did you mean "secret-file"?`,
		`config = "other"`:              `unknown key "config"`,
		"[node]\nmaster = true":         `"node" is a table`,
		"\nmemory = 4G":                 "line 2",
		`memory = "lots"`:               `"lots" is not a size`,
		`timeout = 60`:                  `"60" is not a time`,
		`join = ["a/b"]`:                `"a/b" is not an address`,
		`rack = 1.10`:                   "rack wants one value, in quotes",
		`listen = ["a", "b"]`:           "listen wants one value",
		`master = "perhaps"`:            "perhaps",
		"rack = 'a'\nRACK = 'b'":        "rack is set twice",
		strings.Repeat("# more\n", 1e4): "too long",
	} {
		_, err := withConfig(t, text, "--memory", "1G")
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "node.toml")
	}
	_, err := withConfig(t, "", "--config", filepath.Join(t.TempDir(), "missing"))
	require.ErrorIs(t, err, os.ErrNotExist)
}

func TestTimesThatAreTooShortAreBadUsage(t *testing.T) {
	t.Setenv("BLOCKFS_CONFIG", os.DevNull)
	for args, want := range map[string]string{"mount . --timeout 0": "more than 0", "doctor --scrub-interval 1ms": "at least 1s"} {
		_, err := newParser(&commands{}).Parse(strings.Fields(args))
		require.ErrorContains(t, err, want)
	}
	_, err := withConfig(t, `timeout = "0s"`)
	require.ErrorContains(t, err, "more than 0")
}

func TestRootDoesNotReadTheConfigOfTheUserWhoBecameRoot(t *testing.T) {
	t.Cleanup(xdg.Reload)
	t.Setenv("XDG_CONFIG_HOME", "/home/someone/settings")
	xdg.Reload()
	require.Equal(t, "/etc/blockfs/config.toml", defaultConfig(0))
	require.Equal(t, "/home/someone/settings/blockfs/config.toml", defaultConfig(1000))
}

func TestAPipeIsNoConfig(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	_, err := withConfig(t, "", "--config", pipe)
	require.ErrorContains(t, err, "is a pipe")
}

func TestEveryNodeFlagIsAVariableAndAKey(t *testing.T) {
	for _, command := range leaves() {
		if command.Name != "mount" && command.Name != "serve" {
			continue
		}
		for _, flag := range command.Flags {
			if !flag.Hidden {
				require.Equal(t, []string{"BLOCKFS_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))}, flag.Envs)
			}
		}
	}
}

func TestListsAsPeopleTypeThem(t *testing.T) {
	two := disks{{Dir: "/d1", Budget: 1 << 30}, {Dir: "/d2"}}
	for _, text := range []string{"/d1:1G,/d2", "/d1:1G, /d2,", "/d1:1G /d2", "/d1:1G;/d2", "/d1:1G:/d2", " /d1:1G\n/d2\r"} {
		got, err := withConfig(t, "", "--disk", text)
		require.NoError(t, err, text)
		require.Equal(t, two, got.Disk, text)
	}
	got, err := withConfig(t, `disk = "/d1:1G,/d2"`, "--join", "a b;c:1, d,", "--join", "e", "--listen", "7741")
	require.NoError(t, err)
	require.Equal(t, two, got.Disk)
	require.Equal(t, members{"a:7740", "b:7740", "c:1", "d:7740", "e:7740"}, got.Join)
	require.Equal(t, address(":7741"), got.Listen)

	t.Setenv("BLOCKFS_DISK", "/d1:1G,/d2")
	t.Setenv("BLOCKFS_STATE_DIR", "/state\r")
	got, err = withConfig(t, "")
	require.NoError(t, err)
	require.Equal(t, two, got.Disk)
	require.Equal(t, "/state", got.StateDir)
}

func TestADirectoryThatExistsIsTakenAsItIs(t *testing.T) {
	for _, name := range []string{"d1,/d2", "a,b", "$HOME", "spaced "} {
		dir := t.TempDir() + "/" + name
		require.NoError(t, os.MkdirAll(dir, 0o700))
		got, err := withConfig(t, "", "--disk", dir+":1G", "--state-dir", dir)
		require.NoError(t, err)
		require.Equal(t, disks{{Dir: dir, Budget: 1 << 30}}, got.Disk)
		require.Equal(t, dir, got.StateDir)
	}
}

func TestValuesThatWouldBeMisreadAreRefused(t *testing.T) {
	for _, c := range []struct{ flag, value, want string }{
		{"join", "", "is empty"},
		{"join", " , ", "is empty"},
		{"join", "7740", "not a member's host"},
		{"join", "10.0.0.1 7740", "not a member's host"},
		{"join", "10.0.0.1:0", "not a member's host"},
		{"join", "10.0.0.256", "not an address"},
		{"join", "10.0.0.1.7740", "not an address"},
		{"join", "$MASTER", "not an address"},
		{"listen", "77400", "not an address"},
		{"listen", "10.0.0.1,10.0.0.2", "not an address"},
		{"http", "10.0.0:7741", "not a port"},
		{"disk", "d1,d2", "one directory or several"},
		{"disk", "/d1,d2", "one directory or several"},
		{"disk", "$HOME/disk", "no shell has expanded"},
		{"state-dir", "", "is empty"},
		{"state-dir", "'/var/state'", "no shell has expanded"},
		{"state-dir", "/var/${NAME}", "no shell has expanded"},
		{"state-dir", "~someone/state", "no shell has expanded"},
		{"secret-file", " ", "is empty"},
	} {
		t.Run(c.flag+"="+c.value, func(t *testing.T) {
			_, err := withConfig(t, "", "--"+c.flag+"="+c.value)
			require.ErrorContains(t, err, c.want, "as a flag")
			_, err = withConfig(t, c.flag+` = "`+c.value+`"`)
			require.ErrorContains(t, err, c.want, "in the file")
			t.Setenv("BLOCKFS_"+strings.ToUpper(strings.ReplaceAll(c.flag, "-", "_")), c.value)
			_, err = withConfig(t, "")
			require.ErrorContains(t, err, c.want, "as a variable")
		})
	}
	for text, want := range map[string]string{"join = []": "is empty", `disk = "./a,./b"`: "as a list"} {
		_, err := withConfig(t, text)
		require.ErrorContains(t, err, want)
	}
	_, err := withConfig(t, "", "--disk", "server:/export")
	require.ErrorContains(t, err, "one directory or several")
}

func TestAMistypedVariableIsNamed(t *testing.T) {
	t.Setenv("BLOCKFS_PORT", "tcp://10.0.0.1:7740") // as Kubernetes sets it
	_, err := withConfig(t, "")
	require.NoError(t, err)
	for name, meant := range map[string]string{"BLOCKFS_JION": "BLOCKFS_JOIN", "BLOCKFS_DISKS": "BLOCKFS_DISK", "BLOCKFS_STATEDIR": "BLOCKFS_STATE_DIR", "BLOCKFS_join": "BLOCKFS_JOIN"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "x")
			_, err := withConfig(t, "")
			require.ErrorContains(t, err, `did you mean "`+meant+`"?`)
		})
	}
}
