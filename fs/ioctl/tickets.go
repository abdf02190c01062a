package ioctl

import (
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/blockfs/blockfs/master/catalog"
	"github.com/blockfs/blockfs/node/write"
)

const ticketPrefix = ".blockfs-put-"

// Tickets holds the tickets that have not been used. A ticket is a random name that is
// never listed, by which a command opens its put once. The command then writes an ordinary
// descriptor, so the kernel moves the bytes. The zero value holds none.
type Tickets struct {
	mu   sync.Mutex
	puts map[string]*Put
}

// Put is a put that a command has begun.
type Put struct {
	// Entry is what the put's ticket shows.
	Entry *catalog.Entry

	held     *write.HeldPut
	ticket   string
	released atomic.Pointer[<-chan struct{}] // see SetReleased
}

// Find returns the put whose ticket a name is. It takes no lock for an ordinary name.
func (t *Tickets) Find(name string) (*Put, bool) {
	if !strings.HasPrefix(name, ticketPrefix) {
		return nil, false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	put, ok := t.puts[name]
	return put, ok
}

// Take is Find, and uses the ticket up.
func (t *Tickets) Take(name string) (*Put, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	put, ok := t.puts[name]
	delete(t.puts, name)
	return put, ok
}

func (t *Tickets) issue(held *write.HeldPut, entry *catalog.Entry) *Put {
	put := &Put{Entry: entry, held: held, ticket: ticketPrefix + rand.Text()}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.puts == nil {
		t.puts = map[string]*Put{}
	}
	t.puts[put.ticket] = put
	return put
}

func (t *Tickets) revoke(put *Put) { t.Take(put.ticket) }

// Open returns a writer of the put's draft. It fails if the put has ended.
func (p *Put) Open() (*write.Writer, error) { return p.held.Open() }

// SetReleased gives a channel that is closed once the writer from Open has been.
// The put is not committed before then.
func (p *Put) SetReleased(released <-chan struct{}) { p.released.Store(&released) }
