package reports

import (
	"path"
	"strings"
)

// maxMountDepth bounds the directories that may come before a mount's top in a search's text.
const maxMountDepth = 16

// query is one way to interpret a search's text, in any letter case.
type query struct {
	text     string
	lower    string
	anchored bool // it matches only from the top of the mount
	// patternDepth is how many names a pattern spans, or 0 if the text is no pattern.
	patternDepth int
}

// queriesFor lists the ways to interpret a text, of which the first that finds anything counts.
// The first is the text as it is. But a path as `locate` prints it starts with a mount
// point, which the master does not know, so each of the rest drops one more directory.
func queriesFor(text string) []query {
	queries := []query{newQuery(text, false)}
	if !strings.Contains(text, "/") {
		return queries
	}
	rest := path.Clean("/" + text)
	if strings.HasSuffix(text, "/") && rest != "/" {
		rest += "/"
	}
	for rest != "/" && len(queries) <= maxMountDepth {
		queries = append(queries, newQuery(rest, true))
		_, rest, _ = strings.Cut(rest[1:], "/")
		rest = "/" + rest
	}
	return queries
}

func newQuery(text string, anchored bool) query {
	q := query{text: text, lower: strings.ToLower(text), anchored: anchored}
	if _, err := path.Match(q.lower, ""); err == nil && strings.ContainsAny(text, "*?[") {
		q.patternDepth = strings.Count(strings.Trim(text, "/"), "/") + 1
	}
	return q
}

// matches takes a block's path in lower case, with its leading slash. A text that could be
// a pattern also matches as it is, since a name may have those characters.
func (q query) matches(blockPath string) bool {
	if strings.HasPrefix(blockPath, q.lower) || !q.anchored && strings.Contains(blockPath, q.lower) {
		return true
	}
	return q.patternDepth > 0 && q.matchesPattern(blockPath)
}

// matchesPattern tries each run of whole names in a path, so a pattern for a directory finds
// the blocks under it. With a leading slash, it tries only the first.
func (q query) matchesPattern(blockPath string) bool {
	pattern := strings.Trim(q.lower, "/")
	for rest, more := blockPath[1:], true; more; _, rest, more = strings.Cut(rest, "/") {
		if matched, _ := path.Match(pattern, firstElements(rest, q.patternDepth)); matched || q.lower[0] == '/' {
			return matched
		}
	}
	return false
}

// firstElements cuts a relative path down to at most count names.
func firstElements(relative string, count int) string {
	for i := range len(relative) {
		if relative[i] == '/' {
			if count--; count == 0 {
				return relative[:i]
			}
		}
	}
	return relative
}
