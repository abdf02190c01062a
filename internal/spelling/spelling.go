// Package spelling finds what a mistyped word was meant to be.
package spelling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the known word with the smallest edit distance from word. Ties go to the
// first in alphabetical order. known must not be empty.
func Nearest(word string, known []string) string {
	return slices.MinFunc(known, func(a, b string) int {
		return cmp.Or(cmp.Compare(levenshtein.ComputeDistance(word, a), levenshtein.ComputeDistance(word, b)), cmp.Compare(a, b))
	})
}

// Unknown returns the error for a mistyped flag, key or the like, worded as kong words its
// own.
func Unknown(kind, word, meant string) error {
	return fmt.Errorf("unknown %s %q, did you mean %q?", kind, word, meant)
}

// IsTypo reports whether a word differs from the one that was meant only by letter case, by
// the order of its letters, or by one letter.
func IsTypo(word, meant string) bool {
	if word == meant {
		return false
	}
	word, meant = strings.ToLower(word), strings.ToLower(meant)
	sorted := func(text string) []rune { return slices.Sorted(slices.Values([]rune(text))) }
	return levenshtein.ComputeDistance(word, meant) <= 1 || slices.Equal(sorted(word), sorted(meant))
}
