package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"hash/crc64"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Snapshot describes the latest snapshot. Its index is 0 if there is none.
type Snapshot struct {
	Index, Term uint64
	Members     []Member

	dir string
	crc []byte // of state.bin, by CRC-64/ECMA
}

// configuration is the group as hashicorp/raft stored it, in JSON and in msgpack.
type configuration struct {
	Servers []struct {
		Suffrage int // 0 for a voter
		ID       string
	}
}

func (c configuration) members() []Member {
	members := []Member{}
	for _, server := range c.Servers {
		members = append(members, Member{ID: server.ID, Voter: server.Suffrage == 0})
	}
	return members
}

// findSnapshot goes by the names of the directories, so that it never passes over a latest
// snapshot that is damaged.
func findSnapshot(parent string) (Snapshot, error) {
	names, err := list(parent)
	var found []Snapshot
	for _, name := range names {
		s := Snapshot{dir: filepath.Join(parent, name)}
		if _, err := fmt.Sscanf(name, "%d-%d-", &s.Term, &s.Index); err == nil && !strings.HasSuffix(name, ".tmp") {
			found = append(found, s)
		}
	}
	if err != nil || len(found) == 0 {
		return Snapshot{}, err
	}
	latest := slices.MaxFunc(found, func(a, b Snapshot) int {
		return cmp.Or(cmp.Compare(a.Term, b.Term), cmp.Compare(a.Index, b.Index), cmp.Compare(a.dir, b.dir))
	})
	path := filepath.Join(latest.dir, "meta.json")
	text, err := os.ReadFile(path)
	if err != nil {
		return Snapshot{}, err
	}
	var meta struct {
		Index, Term   uint64
		Configuration configuration
		CRC           []byte
	}
	if json.Unmarshal(text, &meta) != nil || meta.Index != latest.Index || meta.Term != latest.Term {
		return Snapshot{}, errDamaged(path, "it does not describe its snapshot")
	}
	latest.Members, latest.crc = meta.Configuration.members(), meta.CRC
	return latest, nil
}

// ReadSnapshot checks the snapshot against its checksum, and then has a function read it.
func (j *Journal) ReadSnapshot(decode func(io.Reader) error) error {
	file, err := os.Open(filepath.Join(j.Snapshot.dir, "state.bin"))
	if err != nil {
		return err
	}
	defer file.Close()
	sum := crc64.New(crc64.MakeTable(crc64.ECMA))
	size, err := io.Copy(sum, file)
	if err != nil {
		return err
	}
	if !bytes.Equal(sum.Sum(nil), j.Snapshot.crc) {
		return errDamaged(file.Name(), "it fails its checksum")
	}
	return decode(io.NewSectionReader(file, 0, size))
}
