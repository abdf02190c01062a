package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

// MaxFrame bounds an encoded message. It does not apply to raw payloads.
const MaxFrame = 32 << 20

// A frame is its kind, the length of its body, big-endian, and then the body:
// one msgpack value.
const headerSize = 1 + 4

// typicalMessage is the room that a buffer for one message starts with.
const typicalMessage = 512

type frame struct {
	kind frameKind
	body []byte
}

type frameKind byte

const (
	frameOpen    frameKind = 1 // a handler's name, which starts a conversation
	frameMessage frameKind = 2
	frameError   frameKind = 3 // a block.Error in place of a message
	frameHangUp  frameKind = 4 // a block.Error that also ends the connection
)

// Send buffers a message. One that exceeds MaxFrame is block.ErrTooLarge, and
// leaves the Conn usable.
func Send[T any](c *Conn, msg T) error { return writeFrame(c, frameMessage, &msg) }

// SendError buffers an error, which the other side's Receive returns.
func (c *Conn) SendError(err error) error { return writeFrame(c, frameError, block.Portable(err)) }

// Receive flushes, then reads a message. An error that the other side sent
// comes back as a *block.Error, and leaves the Conn usable.
func Receive[T any](c *Conn) (T, error) { return readFrame[T](c, frameMessage) }

func sendNow[T any](c *Conn, msg T) error {
	if err := Send(c, msg); err != nil {
		return err
	}
	return c.Flush()
}

func writeFrame[T any](c *Conn, kind frameKind, body *T) error {
	if err := c.begin(); err != nil {
		return err
	}
	// The frame is built in the write buffer's free space. One that outgrows
	// it moves to memory of its own, which is not kept.
	l := c.link
	l.encoding = *bytes.NewBuffer(l.out.AvailableBuffer())
	defer func() { l.encoding = bytes.Buffer{} }()
	if err := appendFrame(&l.encoding, kind, body); err != nil {
		return err
	}
	_, err := l.out.Write(l.encoding.Bytes())
	return c.check(err)
}

// appendFrame encodes a frame. After a failure the buffer holds part of one.
func appendFrame[T any](to *bytes.Buffer, kind frameKind, body *T) error {
	start, header := to.Len(), [headerSize]byte{byte(kind)}
	to.Write(header[:])
	if err := codec.Encode(to, body); err != nil {
		return block.ErrInvalid.Errorf("encode a message: %v", err)
	}
	size := to.Len() - start - headerSize
	if size > MaxFrame {
		return block.ErrTooLarge.Errorf("a message of %d bytes exceeds the limit of %d", size, MaxFrame)
	}
	binary.BigEndian.PutUint32(to.Bytes()[start+1:], uint32(size))
	return nil
}

func readFrame[T any](c *Conn, want frameKind) (T, error) {
	var none T
	f, err := receiveFrame(c, want)
	if err != nil {
		return none, err
	}
	msg, sent, err := decodeFrame[T](f)
	if err != nil {
		return none, c.reject(err)
	} else if sent == nil {
		return msg, nil
	}
	if f.kind == frameHangUp {
		c.err = sent
	}
	return none, sent
}

// decodeFrame returns a frame's message, or the error that was sent in its place.
func decodeFrame[T any](f frame) (msg T, sent *block.Error, err error) {
	if f.kind != frameError && f.kind != frameHangUp {
		msg, err = codec.Unmarshal[T](f.body)
		return msg, nil, err
	}
	failure, err := codec.Unmarshal[block.Error](f.body)
	return msg, &failure, err
}

// receiveFrame flushes, then reads a frame of the given kind, or an error in its place. The
// body is valid until the next read.
func receiveFrame(c *Conn, want frameKind) (frame, error) {
	if err := c.Flush(); err != nil {
		return frame{}, err
	}
	l := c.link
	header, err := l.readBytes(headerSize)
	if err != nil {
		return frame{}, c.check(err)
	}
	kind, size := frameKind(header[0]), int(binary.BigEndian.Uint32(header[1:]))
	switch {
	case size > MaxFrame:
		return frame{}, c.reject(fmt.Errorf("a frame of %d bytes exceeds the limit of %d", size, MaxFrame))
	case kind != want && kind != frameError && kind != frameHangUp:
		return frame{}, c.reject(fmt.Errorf("a frame is of kind %d, not %d", kind, want))
	case size > bufferSize && l.frameBytes != nil:
		if err := c.reserveFrame(size); err != nil {
			return frame{}, err
		}
		defer l.frameBytes.release(l.host(), size)
	}
	body, err := l.readBytes(size)
	return frame{kind, body}, c.check(err)
}

// reserveFrame takes a large frame's size from the quota. The frame must then arrive
// within a timeout, even on a conversation that has none.
func (c *Conn) reserveFrame(size int) error {
	l := c.link
	if c.timeout == 0 {
		if err := l.tcp.SetReadDeadline(time.Now().Add(handlerTimeout)); err != nil {
			return c.check(err)
		}
	}
	full := l.frameBytes.take(l.host(), size)
	if full == nil {
		return nil
	}
	// The frame is discarded first, because the sender reads no answer until it has
	// written all of it.
	if _, err := l.in.Discard(size); err != nil {
		return c.check(err)
	}
	return c.reject(full)
}

// readBytes reads n bytes. If they fit the read buffer they stay there, and are valid
// until the next read.
func (l *link) readBytes(n int) ([]byte, error) {
	if n > l.in.Size() {
		p := make([]byte, n)
		_, err := io.ReadFull(l.in, p)
		return p, err
	}
	p, err := l.in.Peek(n)
	if err == nil {
		_, err = l.in.Discard(n)
	}
	return p, err
}
