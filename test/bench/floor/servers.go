package main

import (
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	recordSize = 100
	// batchEvery is how often the second follower gets the records that it lacks. A majority does not
	// need it, so nothing waits for it.
	batchEvery = 10 * time.Millisecond
)

type serverFlags struct {
	Listen string `required:"" help:"Address to listen on."`
	Data   string `required:"" help:"Directory to write in."`
}

// client waits for the server's one client.
func (f serverFlags) client() *conn {
	listener := must(net.Listen("tcp", f.Listen))
	defer listener.Close()
	return accept(listener)
}

type followerCommand struct{ serverFlags }

func (c followerCommand) Run() error {
	log, leader := must(os.CreateTemp(c.Data, "log")), c.client()
	for {
		must(log.Write(leader.receive()))
		leader.answer()
	}
}

type leaderCommand struct {
	serverFlags
	First  string `required:"" help:"Address of the follower that each call waits for."`
	Second string `required:"" help:"Address of the other follower."`
}

func (c leaderCommand) Run() error {
	log, first, second := must(os.CreateTemp(c.Data, "log")), dial(c.First), dial(c.Second)
	node := c.client()
	go func() { must(io.Copy(node, first)) }() // the follower's answer is the node's
	go func() { must(io.Copy(io.Discard, second)) }()
	var unsent atomic.Int64 // bytes that the second follower lacks
	for {
		record := node.receive()
		must(log.Write(record))
		first.send(record)
		if size := int64(len(record)); unsent.Add(size) == size {
			time.AfterFunc(batchEvery, func() { must(second.Write(newMessage(int(unsent.Swap(0))))) })
		}
	}
}

type peerCommand struct{ serverFlags }

func (c peerCommand) Run() error {
	files, node := disk{dir: c.Data}, c.client()
	for {
		files.prepare()
		message, file := node.receive(), files.take()
		must(file.Write(message[lengthSize:]))
		node.answer()
		check(file.Close())
	}
}
