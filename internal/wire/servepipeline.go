package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// pipelinedCall is a request that has come through a pipeline.
type pipelinedCall struct {
	id   callID
	name string
	body []byte
}

// servePipeline runs each call on a goroutine of its own, so that one that waits holds up
// no other.
func (e *Endpoint) servePipeline(sender *Conn) error {
	receiver, host := sender.split(), sender.link.host()
	receiver.SetTimeout(0) // only the dialer closes an idle connection
	ctx, stop := context.WithCancel(e.ctx)
	replies, failure := make(chan []byte, maxPipelinedCalls), make(chan error, 1)
	send := func(reply []byte) {
		select {
		case replies <- reply:
		case <-ctx.Done():
		}
	}
	go func() {
		defer stop()
		defer sender.link.Close()
		failure <- sendAll(ctx, sender, replies)
	}()
	for {
		call, err := receiveCall(receiver)
		if err != nil {
			stop()
			sender.link.Close()
			return errors.Join(err, <-failure)
		}
		if full := e.calls.take(host, 1); full != nil {
			send(errorReply(call.id, unreachable(e.Addr(), full)))
			continue
		}
		e.workers.run(func() {
			defer e.calls.release(host, 1)
			send(e.answer(call))
		})
	}
}

func receiveCall(c *Conn) (call pipelinedCall, err error) {
	var f frame
	if call.id, f, err = receiveWithID(c, frameOpen); err != nil {
		return call, err
	}
	if call.name, err = codec.Unmarshal[string](f.body); err != nil {
		return call, err
	}
	if f, err = receiveFrame(c, frameMessage); err != nil {
		return call, err
	}
	if f.kind != frameMessage || len(f.body) > maxPipelinedRequest {
		return call, fmt.Errorf("a pipelined request cannot be a frame of kind %d and %d bytes", f.kind, len(f.body))
	}
	call.body = bytes.Clone(f.body)
	return call, nil
}

// answer runs a call, and returns its reply.
func (e *Endpoint) answer(call pipelinedCall) []byte {
	h, err := e.lookup(call.name)
	if err != nil {
		return errorReply(call.id, err)
	} else if h.call == nil {
		return errorReply(call.id, block.ErrInvalid.Errorf("%q is not a call", call.name))
	}
	reply := newReply(call.id)
	if err := h.call.answer(call.body, reply); err != nil {
		return errorReply(call.id, err)
	}
	return reply.Bytes()
}

func newReply(id callID) *bytes.Buffer {
	return bytes.NewBuffer(binary.BigEndian.AppendUint32(make([]byte, 0, typicalMessage), uint32(id)))
}

func errorReply(id callID, err error) []byte {
	reply := newReply(id)
	if unsendable := appendFrame(reply, frameError, block.Portable(err)); unsendable != nil {
		return errorReply(id, unsendable)
	}
	return reply.Bytes()
}
