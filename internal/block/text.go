package block

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable quotes text that has control characters or invalid UTF-8, which could command
// a terminal, reorder a line or hide a byte. It returns other text as it is.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || r == unicode.ReplacementChar }) {
		return strconv.Quote(text)
	}
	return text
}

// Clip replaces the middle of text that is longer than limit bytes with an ellipsis.
func Clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2], "") + "…" + strings.ToValidUTF8(text[len(text)-limit/2:], "")
}

// Trim takes white space, and a C string's terminator, off an attribute's value.
func Trim(text string) string { return strings.TrimSpace(strings.TrimSuffix(text, "\x00")) }
