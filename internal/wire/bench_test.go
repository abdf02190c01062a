package wire

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/blockfs/blockfs/internal/block"
)

// encryptedPair is pair with TLS, though both are on loopback.
func encryptedPair(t testing.TB) (client, server *Endpoint) {
	client, server = pair(t)
	client.credentials.plaintext = func(route) bool { return false }
	return client, server
}

// BenchmarkCall times calls over TLS, with both ends in this process.
func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 4, 16, 200} {
		for _, pipelined := range []bool{false, true} {
			b.Run(fmt.Sprintf("callers=%d/pipelined=%t", callers, pipelined), func(b *testing.B) {
				client, server := encryptedPair(b)
				method := Method[block.Copy, block.Copy]{Name: "copy", Pipelined: pipelined}
				method.Handle(server, func(c block.Copy) (block.Copy, error) { return c, nil })
				var calls atomic.Int64
				var running sync.WaitGroup
				b.ReportAllocs()
				b.ResetTimer()
				for range callers {
					running.Go(func() {
						for calls.Add(1) <= int64(b.N) {
							if _, err := method.Call(client, server.Addr(), patience, block.Copy{Version: 7}); err != nil {
								b.Error(err)
								return
							}
						}
					})
				}
				running.Wait()
			})
		}
	}
}
