package master

import (
	"path"
	"strings"
)

// maxMountDepth bounds the directories that may come before a mount's top in a search's text.
const maxMountDepth = 16

// searchReading is one way to take a search's text, in any letter case.
type searchReading struct {
	text     string
	lower    string
	anchored bool // it matches only from the top of the mount
	// patternDepth is how many names a pattern spans, or 0 if the text is no pattern.
	patternDepth int
}

// readingsOf lists the ways to take a text, of which the first that finds anything counts.
// The first is the text as it is. But a path as `locate` prints it starts with a mount
// point, which the master does not know, so each of the rest drops one more directory.
func readingsOf(text string) []searchReading {
	readings := []searchReading{newSearchReading(text, false)}
	if !strings.Contains(text, "/") {
		return readings
	}
	rest := path.Clean("/" + text)
	if strings.HasSuffix(text, "/") && rest != "/" {
		rest += "/"
	}
	for rest != "/" && len(readings) <= maxMountDepth {
		readings = append(readings, newSearchReading(rest, true))
		_, rest, _ = strings.Cut(rest[1:], "/")
		rest = "/" + rest
	}
	return readings
}

func newSearchReading(text string, anchored bool) searchReading {
	r := searchReading{text: text, lower: strings.ToLower(text), anchored: anchored}
	if _, err := path.Match(r.lower, ""); err == nil && strings.ContainsAny(text, "*?[") {
		r.patternDepth = strings.Count(strings.Trim(text, "/"), "/") + 1
	}
	return r
}

// matches takes a block's path in lower case, with its leading slash. A text that could be
// a pattern also matches as it is, since a name may have those characters.
func (r searchReading) matches(blockPath string) bool {
	if strings.HasPrefix(blockPath, r.lower) || !r.anchored && strings.Contains(blockPath, r.lower) {
		return true
	}
	return r.patternDepth > 0 && r.matchesPattern(blockPath)
}

// matchesPattern tries each run of whole names in a path, so a pattern for a directory finds
// the blocks under it. With a leading slash, it tries only the first.
func (r searchReading) matchesPattern(blockPath string) bool {
	pattern := strings.Trim(r.lower, "/")
	for rest, more := blockPath[1:], true; more; _, rest, more = strings.Cut(rest, "/") {
		if matched, _ := path.Match(pattern, firstElements(rest, r.patternDepth)); matched || r.lower[0] == '/' {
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
