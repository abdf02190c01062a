package reports

import (
	"fmt"

	"github.com/blockfs/blockfs/master/proto"
)

// Warnings says what an operator should put right in a cluster with this status and census.
func Warnings(status proto.Status, census proto.Census) []string {
	warnings := []string{} // not null in JSON
	var voters, live int
	for _, master := range status.Masters {
		if master.Voter {
			voters++
		}
		if master.Voter && master.Live {
			live++
		}
	}
	switch {
	case voters == 1 && census.Replicated > 0:
		warnings = append(warnings, "replicated blocks depend on one master, which alone has their names: start two more nodes with --master")
	case voters == 2:
		warnings = append(warnings, "with two masters, the loss of either stops the cluster: start a third node with --master")
	case voters > 2 && live-1 <= voters/2:
		warnings = append(warnings, fmt.Sprintf("%d of %d masters are live, and the loss of one more stops the cluster", live, voters))
	}
	for _, node := range status.Nodes {
		if node.Candidate {
			warnings = append(warnings, "node "+node.Name+" does not count as a master until it has caught up with the leader")
		}
		for _, problem := range node.Problems {
			warnings = append(warnings, "node "+node.Name+": "+problem)
		}
	}
	return warnings
}
