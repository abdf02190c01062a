package faultfs

import "maps"

const pageSize = 4096

type page [pageSize]byte

// content is the bytes of a file. Pages never change, so that copies can share them.
type content struct {
	size  int64
	pages map[int64]*page // nil in a hole
}

func newContent() content { return content{pages: map[int64]*page{}} }

func (c *content) clone() content { return content{c.size, maps.Clone(c.pages)} }

func (c *content) page(index int64) page {
	if p := c.pages[index]; p != nil {
		return *p
	}
	return page{}
}

func (c *content) read(buffer []byte, offset int64) []byte {
	buffer = buffer[:max(min(int64(len(buffer)), c.size-offset), 0)]
	for rest := buffer; len(rest) > 0; {
		p := c.page(offset / pageSize)
		n := copy(rest, p[offset%pageSize:])
		rest, offset = rest[n:], offset+int64(n)
	}
	return buffer
}

// write returns the pages that it has changed.
func (c *content) write(data []byte, offset int64) (changed []int64) {
	for len(data) > 0 {
		index := offset / pageSize
		p := c.page(index)
		n := copy(p[offset%pageSize:], data)
		c.pages[index], changed = &p, append(changed, index)
		data, offset = data[n:], offset+int64(n)
	}
	c.size = max(c.size, offset)
	return changed
}

// resize returns the pages that it has changed.
func (c *content) resize(size int64) (changed []int64) {
	c.size = size
	for index := range c.pages {
		switch kept := size - index*pageSize; {
		case kept >= pageSize:
			continue
		case kept > 0:
			p := c.page(index)
			clear(p[kept:])
			c.pages[index] = &p
		default:
			delete(c.pages, index)
		}
		changed = append(changed, index)
	}
	return changed
}
