package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/blockfs/blockfs/test/cluster"
)

// fewNodes is the size of the cluster that the large one is compared with.
const fewNodes = 3

// commands run in this order, in an empty directory, on a node that is not the master. The cluster's
// blocks are in the parent of that directory.
var commands = []string{
	"status .",
	"top . --count 1 --interval 500ms",
	"locate ../rdd_3_7",
	"locate --match 'rdd_3_777*' ..",
	"compute made -- seq 1000000",
	"compute made -- false",
	"wait made",
	"warm --all made",
	"shuffle write . --shuffle 0 --map 0 --partitions 16 <made",
	"shuffle read . --shuffle 0 --partition 0 --maps 1",
	"shuffle status .",
	"take made",
	"rm . --shuffle 0",
	"rm .. --rdd 4",
	"reserve . 1M -- true",
	"bench .",
	"backup . $SPARE/backup",
	"fsck .",
	"drain . node2",
	"doctor $SPARE/mount --state-dir $SPARE/state --join $MASTER",
	"recover $SPARE/mount --state-dir $SPARE/state --from $SPARE/backup",
}

func (o *options) measureCommands(ctx context.Context) error {
	small, large, err := o.fillBoth(ctx)
	if err != nil {
		return err
	}
	if err := o.timeCommands(small, fewNodes, fewBlocks); err != nil {
		return err
	}
	return o.timeCommands(large, o.Nodes, o.Blocks)
}

// timeCommands adds nodes to a founder, times each command, and removes those nodes again.
func (o *options) timeCommands(founder *cluster.Node, count, blocks int) error {
	fmt.Printf("each command, with %d nodes and %d blocks\n", count, blocks)
	nodes, err := o.startCluster(founder, count)
	defer killAll(nodes...)
	if err != nil {
		return err
	}
	spare, dir := filepath.Join(nodes[1].Dir, "spare"), nodes[1].Path("commands")
	if err := errors.Join(os.MkdirAll(filepath.Join(spare, "mount"), 0o700), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	run := func(in, command string) error {
		shell := exec.Command("sh", "-c", `exec "$0" `+command+" >/dev/null", o.Blockfs)
		shell.Dir, shell.Env = in, append(os.Environ(), "SPARE="+spare, "MASTER="+founder.Listen, "BLOCKFS_SECRET_FILE="+founder.SecretFile)
		if said, err := shell.CombinedOutput(); err != nil {
			return fmt.Errorf("blockfs %s: %w: %s", command, err, said)
		}
		return nil
	}
	timed := func(in, command string) error {
		began := time.Now()
		err := run(in, command)
		label, _, _ := strings.Cut(command, " $")
		row(label[:min(len(label), labelWidth)], "%.3f s", time.Since(began).Seconds())
		return err
	}
	time.Sleep(o.Period) // for the leader to finish the reviews that the joins have begun
	for _, command := range commands {
		if err := timed(dir, command); err != nil {
			return err
		}
	}
	err = os.Remove(dir)
	forget := timed
	for _, n := range slices.Concat(nodes[1:2], nodes[3:]) { // node2 has been drained
		err = errors.Join(err, n.Terminate(), forget(founder.Mount, "forget . "+n.Name))
		forget = run // only the first is timed
	}
	return err
}
