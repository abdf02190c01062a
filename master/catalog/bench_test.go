package catalog_test

import (
	"bytes"
	"fmt"
	"syscall"
	"testing"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/catalog"
)

// benchBlocks is far more than the catalog keeps unpacked.
const benchBlocks = 50_000

func benchKey(i int) catalog.Key { return inRoot(fmt.Sprint("rdd_3_", 700_000+i)) }

// smallPut returns the transactions of one put, with ids and times as long as real ones.
func smallPut(i int) (txns [3]*catalog.Txn) {
	const now = 1 << 60
	ino := block.Ino(1<<catalog.RunShift + 5*i)
	v := block.Version{ID: block.VersionID(ino + 1), Level: block.DefaultLevel, Size: 6000, Sums: block.MakeSums(6000)}
	for step, op := range []catalog.Op{
		{Create: &catalog.Create{At: benchKey(i), Ino: ino, Mode: syscall.S_IFREG | 0o644, UID: 1000, GID: 1000}},
		{Prepare: &catalog.Prepare{Ino: ino, Pending: catalog.Pending{Version: v, Mtime: now}}},
		{Resolve: &catalog.Resolve{Ino: ino, Version: v.ID, Publish: true, Observed: &catalog.Observed{}}},
	} {
		txns[step] = catalog.NewTxn(uint64(ino)+2+uint64(step), op)
		txns[step].Time = now
	}
	return txns
}

func must(b *testing.B, err error) {
	if err != nil {
		b.Fatal(err)
	}
}

func filled(b *testing.B) *catalog.Catalog {
	c := founded(b)
	for i := range benchBlocks {
		for _, txn := range smallPut(i) {
			must(b, c.Apply(txn).Err)
		}
	}
	return c
}

// BenchmarkPut is what a put costs the leader.
func BenchmarkPut(b *testing.B) {
	c := founded(b)
	for i := 0; b.Loop(); i++ {
		for _, txn := range smallPut(i) {
			_, err := catalog.EncodeRecord(txn)
			must(b, err)
			must(b, c.Apply(txn).Err)
		}
	}
}

// BenchmarkDecodePut is what a put costs to read from the journal.
func BenchmarkDecodePut(b *testing.B) {
	var records [][]byte
	for _, txn := range smallPut(0) {
		record, err := catalog.EncodeRecord(txn)
		must(b, err)
		records = append(records, record)
	}
	for b.Loop() {
		for _, record := range records {
			_, err := catalog.DecodeRecord(record)
			must(b, err)
		}
	}
}

func BenchmarkGet(b *testing.B) {
	const stride = 7919 // a prime, so that every key has its turn
	c, keys := filled(b), make([]catalog.Key, benchBlocks)
	for i := range keys {
		keys[i] = benchKey(i)
	}
	for i := 0; b.Loop(); i++ {
		if c.Get(keys[i*stride%benchBlocks]) == nil {
			b.Fatal("a block is missing")
		}
	}
}

func BenchmarkRestore(b *testing.B) {
	snapshot := encode(b, filled(b).Snapshot())
	for b.Loop() {
		must(b, catalog.New().Restore(bytes.NewReader(snapshot)))
	}
}
