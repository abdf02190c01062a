package main

import (
	"fmt"
	"strings"
)

const (
	database           = "rows.db"
	rowsPerTransaction = 100

	// rowText gives each row 200 bytes that follow from its id.
	rowText = "printf('%0200d', id * id)"
)

// sqliteSuite runs SQLite at its defaults, so each transaction makes, syncs and removes a journal.
func sqliteSuite(transactions int) suite {
	insert := fmt.Sprintf(`WITH ids(id) AS (SELECT (SELECT count(*) FROM rows) + value FROM generate_series(1, %d))
		INSERT INTO rows SELECT id, %s FROM ids`, rowsPerTransaction, rowText)
	statements := []string{"CREATE TABLE rows(id INTEGER PRIMARY KEY, text)"}
	for range transactions {
		statements = append(statements, insert)
	}
	fill := runSQL("", statements...)
	scan := runSQL(fmt.Sprint("ok ", transactions*rowsPerTransaction), "PRAGMA integrity_check", "SELECT count(*) FROM rows WHERE text = "+rowText)
	return suite{name: "sqlite", title: "SQLite", keep: true, workloads: []workload{
		workload{name: fmt.Sprintf("%d transactions of %d rows", transactions, rowsPerTransaction), unit: inSeconds, run: fill}.must(0, 0),
		workload{name: "check and scan, second node", unit: inSeconds, place: onB, run: scan}.must(0, 0),
	}}
}

// runSQL times some statements, which must print the words of want.
func runSQL(want string, statements ...string) func(*turn) (float64, error) {
	return func(t *turn) (float64, error) {
		seconds, printed, err := t.timeTool(t.dir, append([]string{"sqlite3", "-bail", "-init", "/dev/null", database}, statements...)...)
		if got := strings.Join(strings.Fields(string(printed)), " "); err == nil && got != want {
			return 0, fmt.Errorf("sqlite3 printed %q, want %q", got, want)
		}
		return seconds, err
	}
}
