// Package doctor finds what would stop a node from starting or slow it down, and
// says how to fix each. Wherever it can, it tries the step that a start would take,
// with the same code.
//
// It leaves nothing behind, and contacts only the members that it is told to join.
package doctor

import (
	"fmt"
	"slices"

	"github.com/blockfs/blockfs/node"
)

// Target is the node to check. It need not be running.
type Target struct {
	Node          node.Config
	Dir           string // its mount point, or ""
	HTTP          string // the address of its page, or ""
	MachineMemory int64  // or the cgroup's, if that is less
}

// Result is how a check came out.
type Result string

// The results.
const (
	OK      Result = "ok"
	Warning Result = "warning" // the node would work, but slowly or not for long
	Failed  Result = "failed"
)

// Finding is the outcome of one check.
type Finding struct {
	Check  string `json:"check"`
	Result Result `json:"result"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Examine runs every check, except those that need another which has failed.
func Examine(t Target) []Finding {
	return slices.Concat(t.checkMounting(), t.checkProcesses(), t.checkLimits(), t.checkMembership())
}

// check is the name of a check. Its methods build that check's Finding.
type check string

func (c check) ok(format string, args ...any) Finding {
	return Finding{Check: string(c), Result: OK, Detail: fmt.Sprintf(format, args...)}
}

func (c check) warn(detail, fix string) Finding {
	return Finding{Check: string(c), Result: Warning, Detail: detail, Fix: fix}
}

func (c check) fail(cause error, fix string) Finding {
	return Finding{Check: string(c), Result: Failed, Detail: cause.Error(), Fix: fix}
}
