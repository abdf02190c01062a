package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/master/proto"
)

// measureFsck times only fsck, on the one node that holds all the blocks.
func (o *options) measureFsck(ctx context.Context) error {
	large, err := o.fillLarge(ctx)
	if err != nil {
		return err
	}
	unix.Sync() // so that no writeback runs during what is timed
	defer killAll(large)
	if err := large.Start(); err != nil {
		return err
	}
	time.Sleep(o.Period) // for the leader to finish the review that the start has begun
	began := time.Now()
	printed, err := large.Run("fsck", "--json", large.Mount)
	took := time.Since(began)
	var found proto.FsckReport
	if err := cmp.Or(err, json.Unmarshal(printed, &found)); err != nil {
		return err
	} else if found.Checked != o.Blocks {
		return fmt.Errorf("fsck checked %d copies of %d", found.Checked, o.Blocks)
	}
	row(fmt.Sprintf("fsck of %d blocks", o.Blocks), "%.3f s", took.Seconds())
	return nil
}
