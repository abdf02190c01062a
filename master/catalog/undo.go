package catalog

import "slices"

// undoLog takes back the earlier operations of a transaction in which a later one
// fails. An operation checks everything before it changes anything, so the last
// operation, and so a transaction of one, needs no log and pays nothing for it.
type undoLog struct {
	recording bool
	steps     []func()
}

// add notes how to take back a change. Callers test recording first, so that they
// allocate the step only if it is needed.
func (u *undoLog) add(step func()) { u.steps = append(u.steps, step) }

// rollBack takes back every change in the log, the latest first.
func (u *undoLog) rollBack() {
	u.recording = false
	for _, step := range slices.Backward(u.steps) {
		step()
	}
	u.clear()
}

// clear empties the log, which leaves its changes in place.
func (u *undoLog) clear() { *u = undoLog{} }

// undoableMap is a map whose changes go into an undoLog. Read rows directly, but
// change it only through set and delete.
type undoableMap[K comparable, V any] struct {
	rows map[K]V
	undo *undoLog
}

func newUndoableMap[K comparable, V any](undo *undoLog) undoableMap[K, V] {
	return undoableMap[K, V]{map[K]V{}, undo}
}

func (m undoableMap[K, V]) set(key K, value V) {
	m.saveRow(key)
	m.rows[key] = value
}

func (m undoableMap[K, V]) delete(key K) {
	m.saveRow(key)
	delete(m.rows, key)
}

func (m undoableMap[K, V]) saveRow(key K) {
	if !m.undo.recording {
		return
	}
	if old, existed := m.rows[key]; existed {
		m.undo.add(func() { m.rows[key] = old })
	} else {
		m.undo.add(func() { delete(m.rows, key) })
	}
}
