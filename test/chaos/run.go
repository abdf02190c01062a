package main

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

const clock = "15:04:05.000"

type runCommand struct {
	Faults uint          `help:"How many faults. Default: one of each kind, and then two at once."`
	Only   []string      `enum:"${kinds}" placeholder:"KIND" help:"Kinds of fault, from: ${enum}."`
	Lasts  time.Duration `placeholder:"TIME" help:"Make every fault this long."`
	Leader bool          `help:"Aim every fault at the leading master."`
	Double bool          `help:"Make every fault two at once. Default: a third of those after one of each kind."`
}

func (r runCommand) Run(tb *testbed, l *load) error {
	start := time.Now()
	if err := errors.Join(l.open.populate(tb.nodes, l.seed), l.populate()); err != nil {
		return err
	}
	chosen := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool {
		return len(r.Only) > 0 && !slices.Contains(r.Only, k.name) || tb.masters == 1 && k.has(needsFollowers)
	})
	if len(chosen) == 0 {
		return errors.New("those kinds of fault need several masters")
	}
	usual := len(chosen)
	if len(r.Only) == 0 {
		usual++
	}
	faults := schedule(l.seed, chosen, cmp.Or(int(r.Faults), usual), r.Double)
	var total tally
	for i, f := range faults {
		f.lasts, f.leader = cmp.Or(r.Lasts, f.lasts), (f.leader || r.Leader) && !f.has(sparesLeader)
		parts, err := tb.aim(f, l)
		if err != nil {
			return err
		}
		title := fmt.Sprintf("%s seed %d, fault %d: %s", time.Now().Format(clock), l.seed, i+1, describe(f, parts))
		recovery, calls, err := cycle(l, f, parts)
		if err != nil {
			return fmt.Errorf("%s: %w", title, err)
		}
		fmt.Printf("%-92s healthy in %4.1f s; %v\n", title, recovery.Seconds(), calls)
		total.add(calls)
	}
	fmt.Printf("seed %d passed: %d faults in %.0f s; %v\n", l.seed, len(faults), time.Since(start).Seconds(), total)
	return nil
}

// aim chooses the nodes for a fault, and returns its injections in order: one, or two if another
// fault overlaps it.
func (tb *testbed) aim(f fault, l *load) (parts []injection, err error) {
	t := target{testbed: tb, load: l, rng: rand.New(rand.NewPCG(f.seed, 0))}
	if t.victim, err = tb.victimOf(f); err != nil {
		return nil, err
	}
	t.second = tb.except(t.victim)[f.second]
	parts = append(parts, injection{kind: f.kind, target: t})
	if f.also != nil {
		if !f.also.sameVictim {
			t.victim = t.second
		}
		t.second = tb.except(t.victim)[f.also.second]
		parts = append(parts, injection{kind: f.also.kind, target: t, after: f.also.after})
	}
	return parts, nil
}

func (tb *testbed) victimOf(f fault) (*node, error) {
	switch {
	case f.has(sparesLeader):
		leader, err := tb.leader()
		return tb.except(leader)[f.victim%(tb.masters-1)], err // the masters come first
	case f.leader:
		return tb.leader()
	case f.has(cutsPower):
		return tb.nodes[f.victim%tb.masters], nil
	}
	return tb.nodes[f.victim], nil
}

func describe(f fault, parts []injection) string {
	text := parts[0].String()
	if f.also != nil {
		text += fmt.Sprintf(", after %.1f s also %v", f.also.after.Seconds(), parts[1])
	}
	return fmt.Sprintf("%s for %.1f s", text, f.lasts.Seconds())
}
