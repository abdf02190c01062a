package block

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/blockfs/blockfs/internal/spelling"
)

// MaxCopies is the most copies a level can ask for, as in Spark.
const MaxCopies = 39

// Level is a Spark storage level: where a block's bytes live, and on how many
// nodes. The zero Level means that none is set. Its bits are a stored format.
type Level uint16

const (
	copiesMask Level = 0xff
	useMemory  Level = 1 << 8
	useDisk    Level = 1 << 9
	serialized Level = 1 << 10
	offHeap    Level = 1 << 11
)

// DefaultLevel is the level of a block with no directory above it that has one.
const DefaultLevel = useMemory | useDisk | 1

var levelNames = map[Level]string{
	useDisk:                          "DISK_ONLY",
	useMemory:                        "MEMORY_ONLY",
	useMemory | serialized:           "MEMORY_ONLY_SER",
	useMemory | useDisk:              "MEMORY_AND_DISK",
	useMemory | useDisk | serialized: "MEMORY_AND_DISK_SER",
	useMemory | useDisk | serialized | offHeap: "OFF_HEAP",
}

// ParseLevel reads a level such as MEMORY_AND_DISK_2, in any letter case and
// with any white space, or a C string's terminator, around it.
func ParseLevel(text string) (Level, error) {
	name := strings.ToUpper(Trim(text))
	copies := uint64(1)
	if cut := strings.LastIndexByte(name, '_'); cut >= 0 {
		if n, err := strconv.ParseUint(name[cut+1:], 10, 64); err == nil {
			name, copies = name[:cut], n
		}
	}
	if copies < 1 || copies > MaxCopies {
		return 0, ErrInvalid.Errorf("level %q: a block can have 1 to %d copies", text, MaxCopies)
	}
	for flags, known := range levelNames {
		if name == known {
			return flags | Level(copies), nil
		}
	}
	nearest := spelling.Nearest(name, slices.Collect(maps.Values(levelNames)))
	return 0, ErrInvalid.Errorf("unknown level %q, did you mean %s?", text, withCopies(nearest, int(copies)))
}

// Check refuses bits that are neither the zero Level nor one that has a name.
func (l Level) Check() error {
	if _, named := levelNames[l&^copiesMask]; l != 0 && (!named || l.Replicas() < 1 || l.Replicas() > MaxCopies) {
		return ErrInvalid.Errorf("%#x is not a level", uint16(l))
	}
	return nil
}

// Memory reports whether the level keeps bytes in memory.
func (l Level) Memory() bool { return l&useMemory != 0 }

// Disk reports whether the level keeps bytes on disk.
func (l Level) Disk() bool { return l&useDisk != 0 }

// Compressed reports whether the level stores bytes compressed, where they shrink.
func (l Level) Compressed() bool { return l&serialized != 0 }

// DiskOnly returns the level with as many copies, and only plain files on disk.
func (l Level) DiskOnly() Level { return l&copiesMask | useDisk }

// Replicas is the number of replicas that the level asks for.
func (l Level) Replicas() int { return int(l & copiesMask) }

func (l Level) String() string { return withCopies(levelNames[l&^copiesMask], l.Replicas()) }

func withCopies(name string, copies int) string {
	if copies > 1 {
		name += "_" + strconv.Itoa(copies)
	}
	return name
}
