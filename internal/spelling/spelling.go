// Package spelling finds what a mistyped word was meant to be.
package spelling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word that the fewest edits lead to, and of several
// the first in order of spelling. There must be one.
func Nearest(word string, known []string) string {
	return slices.MinFunc(known, func(a, b string) int {
		return cmp.Or(cmp.Compare(levenshtein.ComputeDistance(word, a), levenshtein.ComputeDistance(word, b)), cmp.Compare(a, b))
	})
}

// Unknown is the error for a word that is not one of its kind, worded as kong words its own.
func Unknown(kind, word, meant string) error {
	return fmt.Errorf("unknown %s %q, did you mean %q?", kind, word, meant)
}

// IsSlip reports whether a word differs from the one that was meant only by letter case, by
// the order of its letters, or by one letter.
func IsSlip(word, meant string) bool {
	if word == meant {
		return false
	}
	word, meant = strings.ToLower(word), strings.ToLower(meant)
	sorted := func(text string) []rune { return slices.Sorted(slices.Values([]rune(text))) }
	return levenshtein.ComputeDistance(word, meant) <= 1 || slices.Equal(sorted(word), sorted(meant))
}
