package block

import (
	"regexp"
	"strconv"
	"strings"
)

// ID is a name that Spark would parse as a BlockId.
type ID struct {
	Kind   string
	Fields []string // numbers have no leading zeros
}

// field reads one part of a BlockId from the start of some text.
type field func(text string) (value, rest string, ok bool)

var (
	intField  = numberField(32)
	longField = numberField(64)
	wordField = lastField(`_?([_A-Za-z0-9]*)`)
	uuidField = lastField(`([[:xdigit:]]{1,8}(?:-[[:xdigit:]]{1,4}){3}-[[:xdigit:]]{1,12})`)
)

// numberField reads a decimal number that fits a Java integer of the given width.
func numberField(bits int) field {
	return func(text string) (string, string, bool) {
		rest := strings.TrimLeft(text, "0123456789")
		n, err := strconv.ParseInt(text[:len(text)-len(rest)], 10, bits)
		return strconv.FormatInt(n, 10), rest, err == nil
	}
}

// lastField reads all the text. Its value is the pattern's one group.
func lastField(pattern string) field {
	whole := regexp.MustCompile("^" + pattern + "$")
	return func(text string) (string, string, bool) {
		if match := whole.FindStringSubmatch(text); match != nil {
			return match[1], "", true
		}
		return "", text, false
	}
}

type grammar struct {
	kind     string
	literals []string // before, between and after the fields
	fields   []field
}

// rule builds a grammar from a layout with a # for each field.
func rule(kind, layout string, fields ...field) grammar {
	return grammar{kind, strings.Split(layout, "#"), fields}
}

const kindRDD, kindShuffle, kindBatch = "rdd", "shuffle", "shuffle_batch"

var grammars = []grammar{
	rule(kindRDD, "rdd_#_#", intField, intField),
	rule(kindShuffle, "shuffle_#_#_#", intField, longField, intField),
	rule(kindBatch, "shuffle_#_#_#_#", intField, longField, intField, intField),
	rule("shuffle_data", "shuffle_#_#_#.data", intField, longField, intField),
	rule("shuffle_index", "shuffle_#_#_#.index", intField, longField, intField),
	rule("shuffle_push", "shufflePush_#_#_#_#", intField, intField, intField, intField),
	rule("shuffle_chunk", "shuffleChunk_#_#_#_#", intField, intField, intField, intField),
	rule("shuffle_merged", "shuffleMerged_#_#_#", intField, intField, intField),
	rule("broadcast", "broadcast_##", longField, wordField),
	rule("taskresult", "taskresult_#", longField),
	rule("input", "input-#-#", intField, longField),
	rule("python_stream", "python-stream-#-#", intField, longField),
	rule("temp_local", "temp_local_#", uuidField),
	rule("temp_shuffle", "temp_shuffle_#", uuidField),
}

// ParseID reports whether a file name is a BlockId, and which.
func ParseID(name string) (ID, bool) {
	for _, g := range grammars {
		if fields, ok := g.parse(name); ok {
			return ID{g.kind, fields}, true
		}
	}
	return ID{}, false
}

func (g grammar) parse(name string) (values []string, ok bool) {
	for i, read := range g.fields {
		var value string
		if name, ok = strings.CutPrefix(name, g.literals[i]); ok {
			value, name, ok = read(name)
		}
		if !ok {
			return nil, false
		} else if value != "" {
			values = append(values, value)
		}
	}
	return values, name == g.literals[len(g.fields)]
}

// IsID reports whether a name is a BlockId, which makes writing it an all-or-nothing put.
func IsID(name string) bool {
	_, ok := ParseID(name)
	return ok
}

// Describe gives the kind of a name and then its fields, or "file".
func Describe(name string) string {
	id, ok := ParseID(name)
	if !ok {
		return "file"
	}
	return id.Kind + " " + strings.Join(id.Fields, " ")
}

// RDD identifies the partitions of one RDD in one directory. The zero RDD
// belongs to every other name.
type RDD struct {
	Dir    Ino
	Number int32
}

// RDDOf returns the RDD that a name in a directory is a partition of.
func RDDOf(dir Ino, name string) RDD {
	id, ok := ParseID(name)
	if !ok || id.Kind != kindRDD {
		return RDD{}
	}
	return RDD{Dir: dir, Number: int32(id.number(0))}
}
