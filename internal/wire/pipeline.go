package wire

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"runtime"
	"sync"
	"time"
)

// A pipeline is a conversation that carries many calls at once. A request is a call's id,
// an open frame and a message frame. A reply is that id, and a message or an error frame.
// Replies come in any order.
const (
	pipelineStream = "wire.pipeline"
	callIDSize     = 4

	// maxPipelinedCalls bounds the calls under way on one pipeline.
	maxPipelinedCalls = 1024
	// maxPipelinedRequest keeps a request from holding up those behind it.
	maxPipelinedRequest = bufferSize
)

// errNotPipelined is the result of a call that was not sent, and needs a connection of its own.
var errNotPipelined = errors.New("the call cannot be pipelined")

type callID uint32

// pipeline is the callers' end of a pipeline. Callers never touch its connection, so a
// peer that has stopped cannot keep them past their timeouts.
type pipeline struct {
	addr     string
	requests chan []byte        // has room for every call that may be under way
	stop     context.CancelFunc // ends the dial or the connection

	mu       sync.Mutex
	waiting  map[callID]chan<- outcome
	lastID   callID
	lastUsed time.Time
	retired  bool // it takes no more calls, and stops when the last has ended
}

// outcome is a call's reply, or else why none will come.
type outcome struct {
	reply frame
	err   error
}

func newPipeline(addr string, stop context.CancelFunc) *pipeline {
	return &pipeline{addr: addr, stop: stop, requests: make(chan []byte, maxPipelinedCalls), waiting: map[callID]chan<- outcome{}}
}

// encodeRequest leaves room for the call's id.
func encodeRequest[Req any](name string, req *Req) ([]byte, error) {
	request := bytes.NewBuffer(make([]byte, callIDSize, typicalMessage))
	if appendFrame(request, frameOpen, &name) != nil || appendFrame(request, frameMessage, req) != nil || request.Len() > maxPipelinedRequest {
		return nil, errNotPipelined
	}
	return request.Bytes(), nil
}

// call sends a request, and waits for its reply.
func (p *pipeline) call(ctx context.Context, timeout time.Duration, request []byte) (frame, error) {
	done := make(chan outcome, 1)
	id, err := p.enqueue(request, done)
	if err != nil {
		return frame{}, err
	}
	var expired <-chan time.Time
	if timeout != 0 {
		timer := time.NewTimer(timeout)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case o := <-done:
		return o.reply, o.err
	case <-ctx.Done():
		err = ctx.Err()
	case <-expired:
		err = os.ErrDeadlineExceeded
	}
	// The connection may be the cause. After a partition, TCP can take minutes to resend.
	p.retire()
	p.finish(id, outcome{})
	return frame{}, unreachable(p.addr, err)
}

func (p *pipeline) enqueue(request []byte, done chan<- outcome) (callID, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired || len(p.waiting) == maxPipelinedCalls {
		return 0, errNotPipelined
	}
	for p.lastID++; p.waiting[p.lastID] != nil; { // the ids have come round to a call that still waits
		p.lastID++
	}
	binary.BigEndian.PutUint32(request, uint32(p.lastID))
	select {
	case p.requests <- request:
		p.waiting[p.lastID], p.lastUsed = done, time.Now()
		return p.lastID, nil
	default: // the peer has answered calls that were not yet sent
		return 0, errNotPipelined
	}
}

// finish ends a call, unless it has ended.
func (p *pipeline) finish(id callID, o outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if done, ok := p.waiting[id]; ok {
		done <- o
		delete(p.waiting, id)
	}
	if p.retired && len(p.waiting) == 0 {
		p.stop()
	}
}

// fail ends the pipeline, and all its calls.
func (p *pipeline) fail(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, done := range p.waiting {
		done <- outcome{err: err}
	}
	clear(p.waiting)
	p.retired = true
	p.stop()
}

func (p *pipeline) retire() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.retired = true; len(p.waiting) == 0 {
		p.stop()
	}
}

func (p *pipeline) isRetired() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.retired
}

func (p *pipeline) isIdleSince(t time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.waiting) == 0 && !p.lastUsed.After(t)
}

// run dials, and carries calls until the connection fails or ctx ends.
func (p *pipeline) run(ctx context.Context, e *Endpoint) {
	l, err := e.connect(ctx, p.addr, 0)
	if err != nil {
		p.fail(err)
		return
	}
	defer l.Close()
	sender, err := e.open(l, pipelineStream, 0)
	if err != nil {
		p.fail(err)
		return
	}
	receiver := sender.split()
	var halves sync.WaitGroup
	halves.Go(func() { p.fail(p.receiveReplies(receiver)) })
	halves.Go(func() {
		if err := sendAll(ctx, sender, p.requests); err != nil {
			p.fail(err)
		}
	})
	<-ctx.Done()
	l.Close()
	halves.Wait()
}

func (p *pipeline) receiveReplies(c *Conn) error {
	for {
		id, reply, err := receiveWithID(c, frameMessage)
		if err != nil {
			return err
		}
		reply.body = bytes.Clone(reply.body)
		p.finish(id, outcome{reply: reply})
	}
}

// receiveWithID reads a call's id, and the frame after it.
func receiveWithID(c *Conn, want frameKind) (callID, frame, error) {
	var id [callIDSize]byte
	if err := c.ReadFull(id[:]); err != nil {
		return 0, frame{}, err
	}
	f, err := receiveFrame(c, want)
	return callID(binary.BigEndian.Uint32(id[:])), f, err
}

// sendAll sends messages until ctx ends. Those that are ready together share a write.
func sendAll(ctx context.Context, c *Conn, messages <-chan []byte) (err error) {
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case message := <-messages:
			_, err = c.Write(message)
		}
		if len(messages) == 0 {
			runtime.Gosched() // the goroutines that are ready to run may have more
		}
		if len(messages) == 0 {
			err = c.Flush()
		}
	}
	return err
}
