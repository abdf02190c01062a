package doctor

import (
	"errors"
	"io/fs"
	"net"
	"sync"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/node"
)

const (
	stateCheck  check = "state"
	secretCheck check = "secret"
	portCheck   check = "port"
	httpCheck   check = "http"
	joinCheck   check = "join"
)

func (t Target) checkMembership() []Finding {
	preflight, err := node.NewPreflight(t.Node)
	if err != nil {
		return []Finding{stateCheck.fail(err, "check --state-dir, --name, --host and --rack")}
	}
	secret := t.checkSecret(preflight)
	findings := append(t.checkOwners(preflight), secret)
	if secret.Result == OK {
		findings = append(findings, checkMembers(preflight, t.Node.Join)...)
	}
	if addr, running := preflight.Running(); running {
		return append(findings, portCheck.ok("the node is running, on %s", addr))
	}
	findings = append(findings, checkPort(preflight))
	if t.HTTP != "" {
		findings = append(findings, checkHTTP(t.HTTP))
	}
	return findings
}

func (t Target) checkOwners(preflight *node.Preflight) (findings []Finding) {
	for _, disk := range t.Node.Disks {
		if err := preflight.CheckOwner(disk); err != nil {
			findings = append(findings, diskCheck.fail(err, "give each node a --disk of its own, or name that node's mount point or --state-dir"))
		}
	}
	return findings
}

func (t Target) checkSecret(preflight *node.Preflight) Finding {
	switch found, err := preflight.LoadSecret(); {
	case errors.Is(err, fs.ErrNotExist):
		return secretCheck.fail(err, "copy it there from a member of the cluster, with mode 0600, or name it with --secret-file")
	case err != nil:
		return secretCheck.fail(err, "give it the same bytes as on the other members, mode 0600, and this user as its owner")
	case !found:
		return secretCheck.ok("this node would found a cluster, and create %s", t.Node.SecretFile)
	}
	return secretCheck.ok("%s is sound and private", t.Node.SecretFile)
}

// checkMembers tries each address to join. One that does not answer is only a warning if
// another does, since a node needs just one.
func checkMembers(preflight *node.Preflight, addrs []string) []Finding {
	failures := make([]error, len(addrs))
	var calls sync.WaitGroup
	for i, addr := range addrs {
		calls.Go(func() { failures[i] = preflight.ProbePeer(addr) })
	}
	calls.Wait()
	const unreachable = "start that node with --listen on this address, and open its port for TCP and UDP"
	findings := make([]Finding, len(addrs))
	for i, err := range failures {
		switch {
		case err == nil:
			findings[i] = joinCheck.ok("%s answers, with the same secret", addrs[i])
		case errors.Is(err, block.ErrRefused):
			findings[i] = joinCheck.fail(err, "use that cluster's secret and version of blockfs, and a state directory that has been in no other")
		case preflight.Reached():
			findings[i] = joinCheck.warn(err.Error(), unreachable)
		default:
			findings[i] = joinCheck.fail(err, unreachable)
		}
	}
	return findings
}

func checkPort(preflight *node.Preflight) Finding {
	addr, err := preflight.Listen()
	if err != nil {
		return portCheck.fail(err, "give --listen a free port on an address of this machine; for a node that is running, give doctor its mount point")
	}
	return portCheck.ok("%s is free, for TCP and UDP", addr)
}

func checkHTTP(addr string) Finding {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return httpCheck.fail(err, "give --http a free port on an address of this machine")
	}
	defer listener.Close()
	return httpCheck.ok("%s is free", listener.Addr())
}
