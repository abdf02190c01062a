package main

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func connected(t *testing.T) (client, server *conn) {
	listener, accepted := must(net.Listen("tcp", "127.0.0.1:0")), make(chan *conn)
	defer listener.Close()
	go func() { accepted <- accept(listener) }()
	client, server = dial(listener.Addr().String()), <-accepted
	t.Cleanup(func() {
		check(unix.Close(client.socket.fd))
		check(unix.Close(server.socket.fd))
	})
	return client, server
}

func TestAReplyWaitsForTheLeaderAndThePeer(t *testing.T) {
	var pipe [2]int
	require.NoError(t, unix.Pipe2(pipe[:], unix.O_NONBLOCK))
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	kernel, mounted := device(pipe[0]), device(pipe[1])

	w := &worker{record: newMessage(recordSize)}
	var leader, peer *conn
	w.leader, leader = connected(t)
	w.peer, peer = connected(t)
	w.commit()
	w.commit()
	w.peer.send(newMessage(6000))
	w.held = []heldReply{{mounted, []byte("one copy"), 1, 0}, {mounted, []byte("two copies"), 2, 1}}

	repliesAfterAnswer := func(server, client *conn, size int) string {
		require.Len(t, server.receive(), lengthSize+size)
		server.answer()
		for before := client.answered; client.answered == before; w.releaseReplies() {
			await([]unix.PollFd{{Fd: int32(client.socket.fd), Events: unix.POLLIN}})
		}
		return string(kernel.read(make([]byte, 100)))
	}
	w.releaseReplies()
	require.Len(t, w.held, 2)
	require.Equal(t, "one copy", repliesAfterAnswer(leader, w.leader, recordSize))
	require.Empty(t, repliesAfterAnswer(leader, w.leader, recordSize))
	require.Equal(t, "two copies", repliesAfterAnswer(peer, w.peer, 6000))
}
