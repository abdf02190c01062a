package main

import (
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

var record = newMessage(recordSize)

type serverFlags struct {
	Listen string `required:"" help:"Address to listen on."`
	Data   string `required:"" help:"Directory to write in."`
}

func (f serverFlags) serve(handle func(message []byte) error) error {
	listener, err := net.Listen("tcp", f.Listen)
	if err != nil {
		return err
	}
	return serve(listener, handle)
}

// openLog returns a function that appends to a new file, and does not sync it.
func (f serverFlags) openLog() (func(message []byte) error, error) {
	log, err := os.CreateTemp(f.Data, "log")
	return func(message []byte) error {
		_, err := log.Write(message)
		return err
	}, err
}

type followerCommand struct{ serverFlags }

func (c followerCommand) Run() error {
	write, err := c.openLog()
	if err != nil {
		return err
	}
	return c.serve(write)
}

type leaderCommand struct {
	serverFlags
	First  string `required:"" help:"Address of the follower that each call waits for."`
	Second string `required:"" help:"Address of the other follower."`
}

func (c leaderCommand) Run() error {
	write, err := c.openLog()
	if err != nil {
		return err
	}
	first, err := newClient(c.First)
	if err != nil {
		return err
	}
	second, err := newClient(c.Second)
	if err != nil {
		return err
	}
	var unsent atomic.Int64 // bytes that the second follower lacks
	return c.serve(func(message []byte) error {
		if size := int64(len(message)); unsent.Add(size) == size {
			time.AfterFunc(batchEvery, func() { must(second.call(newMessage(int(unsent.Swap(0))), nil)) })
		}
		return first.call(message, func() error { return write(message) })
	})
}

type peerCommand struct{ serverFlags }

func (c peerCommand) Run() error {
	files := startDisk(c.Data)
	return c.serve(func(message []byte) error {
		file := <-files.fresh
		defer file.Close()
		_, err := file.Write(message[lengthSize:])
		return err
	})
}
