package main

import (
	"errors"
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACallReturnsOnlyOnceItsMessageIsHandled(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	handled := make(chan string, 1)
	go func() {
		_ = serve(listener, func(message []byte) error {
			if len(message) == lengthSize {
				return errors.New("empty")
			}
			handled <- string(message[lengthSize:])
			return nil
		})
	}()
	c, err := newClient(listener.Addr().String())
	require.NoError(t, err)
	for _, body := range []string{"a longer body", "short"} {
		message := newMessage(len(body))
		copy(message[lengthSize:], body)
		require.NoError(t, c.call(message, nil))
		require.Len(t, handled, 1)
		require.Equal(t, body, <-handled)
		require.Len(t, c.idle, 1, "the connection is used again")
	}
	require.Error(t, c.call(newMessage(0), nil))
	require.Empty(t, c.idle)
}
