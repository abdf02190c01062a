package reports

import (
	"slices"
	"strings"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/master/proto"
)

// Search finds blocks by part of their path, or by a pattern. It fails with block.ErrBusy if
// it has to wait long for another search.
func (r *Reporter) Search(text string) (found proto.SearchResult, err error) {
	err = r.searches.run(func() { found = r.search(text) })
	return found, err
}

// search goes through the catalog once, and keeps the matches of the strictest query that
// has matched anything so far.
func (r *Reporter) search(text string) (found proto.SearchResult) {
	queries := queriesFor(text)
	var dir block.Ino
	var prefix string
	for e := range r.catalog.All() {
		if e.Version.ID == 0 {
			continue
		}
		if e.Parent != dir {
			dir, prefix = e.Parent, strings.ToLower(r.catalog.DirPath(e.Parent))
		}
		path := prefix + strings.ToLower(e.Name)
		best := slices.IndexFunc(queries, func(q query) bool { return q.matches(path) })
		if best < 0 {
			continue
		}
		if best < len(queries)-1 { // what a looser query has found no longer counts
			queries, found = queries[:best+1], proto.SearchResult{}
		}
		if best > 0 {
			found.TakenAs = queries[best].text
		}
		if found.More = len(found.Blocks) == maxShown; !found.More {
			found.Blocks = append(found.Blocks, r.summarize(e))
		} else if best == 0 {
			break
		}
	}
	return found
}
