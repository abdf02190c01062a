package master

import "runtime"

// scanSteps is how many items a scan looks at before it lets others have Master.mu.
const scanSteps = 512

// scanBudget keeps a long scan from holding Master.mu all the way through.
type scanBudget struct {
	master *Master
	steps  int
}

func (m *Master) newScan() *scanBudget { return &scanBudget{master: m} }

// step comes before each item, and reports whether the term goes on. It needs
// Master.mu, and now and then gives it up. A range over a map may go on after that,
// but the item that it has just produced may have been removed.
func (b *scanBudget) step() bool {
	if b.steps++; b.steps%scanSteps != 0 {
		return true
	}
	b.master.unlocked(runtime.Gosched)
	return b.master.life.Err() == nil
}
