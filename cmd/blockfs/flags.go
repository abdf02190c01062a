package main

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/adrg/xdg"

	"github.com/blockfs/blockfs/node"
	"github.com/blockfs/blockfs/store"
)

// nodeFlags are those of mount and serve.
type nodeFlags struct {
	Config        string      `env:"BLOCKFS_CONFIG" type:"nodepath" placeholder:"FILE" help:"A TOML file whose keys are these flags. Flags come first, then variables, then the file. Default: /etc/blockfs/config.toml for root, else $XDG_CONFIG_HOME/blockfs/config.toml."`
	Join          members     `env:"BLOCKFS_JOIN" placeholder:"ADDR" help:"Members of the cluster to join. Without it, or with 'none', the node founds a cluster, or returns to its own."`
	Master        bool        `env:"BLOCKFS_MASTER" help:"Be one of the masters, from now on. Implied for the founder. Three survive the loss of one."`
	Listen        address     `env:"BLOCKFS_LISTEN" placeholder:"HOST:PORT" help:"One port, TCP and UDP, for everything. A port alone is on all addresses. Default: 127.0.0.1:7740 for the founder, else a free port on the address that reaches the cluster."`
	Name          string      `env:"BLOCKFS_NAME" help:"The node's name, kept across restarts. Default: the host and a random suffix."`
	Host          string      `env:"BLOCKFS_HOST" help:"The machine that the node is on. Default: its host name."`
	Rack          string      `env:"BLOCKFS_RACK" help:"The rack that the node is in. Replicas go to different racks."`
	StateDir      string      `env:"BLOCKFS_STATE_DIR" type:"nodepath" path:"" placeholder:"DIR" help:"Identity, catalog, log and default disk tier. Default: one for each mount point, under /var/lib/blockfs or $XDG_STATE_HOME/blockfs."`
	Memory        size        `env:"BLOCKFS_MEMORY" placeholder:"SIZE" help:"Budget of the memory tier, such as 512MiB or 4G. Default: a quarter of the machine's or cgroup's memory."`
	Disk          disks       `env:"BLOCKFS_DISK" sep:"none" path:"" placeholder:"DIR[:SIZE]" help:"A directory of the disk tier, and its budget. Repeatable, or a list with commas. Default: the state directory, and the free space there."`
	SecretFile    string      `env:"BLOCKFS_SECRET_FILE" type:"nodepath" path:"" placeholder:"FILE" help:"The cluster's secret, which the founder creates. Default: 'secret' beside the default state directories."`
	Timeout       timeLimit   `env:"BLOCKFS_TIMEOUT" default:"60s" placeholder:"TIME" help:"How long to wait for another writer (then EBUSY) or for the master (then EIO). Default: ${default}."`
	RepairRate    size        `env:"BLOCKFS_REPAIR_RATE" default:"256MiB" placeholder:"SIZE" help:"How much a second the node takes in for repairs and drains. Default: ${default}."`
	ScrubInterval timeLimit   `env:"BLOCKFS_SCRUB_INTERVAL" default:"7d" placeholder:"TIME" help:"How often the node checks all its copies, in the background. Default: ${default}."`
	HTTP          httpAddress `env:"BLOCKFS_HTTP" placeholder:"[HOST:]PORT" help:"Serve a web page, /metrics and /healthz. A port alone is on loopback. The page asks for the token in http-token, in the state directory. Default: off."`
	Plaintext     bool        `env:"BLOCKFS_PLAINTEXT" help:"Send data between machines unencrypted, if the other end has this too."`
	Foreground    bool        `env:"BLOCKFS_FOREGROUND" help:"Stay in the foreground, and log to standard error."`
}

// Validate is called by kong.
func (f *nodeFlags) Validate() error {
	if f.Timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	if time.Duration(f.ScrubInterval) < time.Second {
		return errors.New("--scrub-interval must be at least 1s")
	}
	return nil
}

// config returns the node's configuration, with the defaults filled in. role names the
// default state directory.
func (f *nodeFlags) config(role string) (node.Config, error) {
	hostname, err := os.Hostname()
	if err != nil {
		return node.Config{}, err
	}
	cfg := node.Config{
		StateDir:      cmp.Or(f.StateDir, filepath.Join(stateHome(), "nodes", url.PathEscape(strings.TrimPrefix(role, "/")))),
		SecretFile:    cmp.Or(f.SecretFile, filepath.Join(stateHome(), "secret")),
		Listen:        string(f.Listen),
		Master:        f.Master,
		Name:          strings.TrimSpace(f.Name),
		Host:          cmp.Or(strings.TrimSpace(f.Host), hostname),
		Rack:          strings.TrimSpace(f.Rack),
		Memory:        cmp.Or(int64(f.Memory), machineMemory()/4), // drafts can take as much again
		Timeout:       time.Duration(f.Timeout),
		RepairRate:    int64(f.RepairRate),
		ScrubInterval: time.Duration(f.ScrubInterval),
		Plaintext:     f.Plaintext,
		Log:           newLogger(),
	}
	for _, addr := range f.Join {
		cfg.Join = append(cfg.Join, string(addr))
	}
	for _, d := range f.Disk {
		cfg.Disks = append(cfg.Disks, store.Disk(d))
	}
	return cfg, nil
}

func stateHome() string {
	if os.Geteuid() == 0 && os.Getenv("XDG_STATE_HOME") == "" {
		return "/var/lib/blockfs"
	}
	return filepath.Join(xdg.StateHome, "blockfs")
}

// stoppedNode names a node, for a command that does not need it to be running.
type stoppedNode struct {
	Dir   string    `arg:"" optional:"" type:"path" help:"The node's mount point. Leave it out for a node that is run by serve."`
	Flags nodeFlags `embed:""`
}

// config returns the node's configuration, and its mount point if it has one.
func (n *stoppedNode) config() (dir string, cfg node.Config, err error) {
	if n.Dir != "" {
		return n.Flags.mountConfig(n.Dir)
	}
	cfg, err = n.Flags.serveConfig()
	return "", cfg, err
}

func (f *nodeFlags) serveConfig() (node.Config, error) {
	return f.config("serve@" + strings.TrimSpace(f.Name))
}

// mountConfig returns the mount point without symlinks, and the configuration of its node.
func (f *nodeFlags) mountConfig(dir string) (string, node.Config, error) {
	dir = resolve(dir)
	cfg, err := f.config(dir)
	if err == nil {
		err = checkOutside(dir, cfg)
	}
	return dir, cfg, err
}

// machineMemory returns the machine's memory, or the cgroup's limit if that is less.
func machineMemory() int64 {
	total, _ := memlimit.FromSystem()
	if limit, err := memlimit.FromCgroup(); err == nil {
		total = min(total, limit)
	}
	return int64(total)
}
