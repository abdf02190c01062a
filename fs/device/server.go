package device

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/internal/busypoll"
)

const (
	// pollTime is how long the device is polled after a reply. It allows for waking the
	// caller on another processor, and for a few quick system calls before its next request.
	pollTime = 60 * time.Microsecond
	// readRetry is the pause after a failed read of the device.
	readRetry = time.Second
)

// server passes requests from a device to a filesystem, and their replies back. It is the
// handler of a mount's workers.
type server struct {
	conn     *Conn
	poller   *busypoll.Poller
	protocol *fuse.ProtocolServer
	log      *slog.Logger
}

// Serve answers the kernel's first request, which settles the options, and serves the rest in
// the background. The channel is closed, and so is the device, once the mount has gone and all
// its requests have ended. The filesystem's Init is not called.
func Serve(conn *Conn, filesystem fuse.RawFileSystem, options *fuse.MountOptions, log *slog.Logger) (done <-chan struct{}, _ error) {
	s := &server{conn: conn, poller: &busypoll.Poller{Limit: pollTime}, protocol: fuse.NewProtocolServer(directReads{filesystem, conn}, options), log: log}
	if err := s.initialize(); err != nil {
		return nil, fmt.Errorf("FUSE handshake: %w", err)
	}
	workers, ended := newWorkers(s), make(chan struct{})
	go func() {
		defer close(ended)
		workers.run()
		_ = conn.Close() // nothing is buffered
	}()
	return ended, nil
}

func (s *server) initialize() error {
	req, err := readRequest(s.conn)
	if err != nil {
		return err
	}
	return s.reply(req)
}

// next implements handler. The requests that it answers itself never wait, and the kernel can
// send any number of them, so they are not worth a thread each.
func (s *server) next() (*request, error) {
	for {
		req, err := readRequest(s.conn)
		if errors.Is(err, io.EOF) {
			return nil, err
		} else if err != nil { // the mount is still there, and would hang if its workers gave up
			s.log.Error("cannot read the kernel's requests", "error", err)
			time.Sleep(readRetry)
			continue
		}
		switch req.opcode {
		case opNotifyReply:
			s.conn.roundTrips.end(req.id)
			req.free()
		case opForget, opBatchForget, opInterrupt:
			s.answer(req)
		default:
			return req, nil
		}
	}
}

// poll implements handler.
func (s *server) poll() {
	_ = s.conn.control(func(fd int) error { // next reports a device that has gone
		s.poller.Await(fd)
		return nil
	})
}

// answer implements handler.
func (s *server) answer(req *request) {
	// The kernel gives ENOENT for a request that it no longer waits for.
	if err := s.reply(req); err != nil && !errors.Is(err, unix.ENOENT) {
		s.log.Debug("cannot answer the kernel", "opcode", req.opcode, "error", err)
	}
}

func (s *server) reply(req *request) error {
	defer req.free()
	out := req.replyBuffer()
	defer out.free()
	var status fuse.Status
	out.length, status = s.protocol.HandleRequest([][]byte{req.message()}, [][]byte{out.memory})
	switch {
	case !status.Ok():
		return s.conn.Reply(req.id, status)
	case out.length == 0, decode[fuse.OutHeader](out.message()).Status == -int32(ReplySent):
		return nil
	}
	return s.conn.write(out.message())
}

// interrupt implements handler, by the request that the kernel itself would send.
func (s *server) interrupt(id uint64) {
	in := fuse.InterruptIn{InHeader: fuse.InHeader{Opcode: opInterrupt}, Unique: id}
	in.Length = uint32(len(bytesOf(&in)))
	s.protocol.HandleRequest([][]byte{bytesOf(&in)}, [][]byte{make([]byte, headerRoom)})
}

// ReplySent is the status of a request whose handler has already sent the reply. It is no errno.
const ReplySent fuse.Status = 1 << 16

// Reply answers a request whose reply has only a status. Its handler must then return ReplySent.
func (c *Conn) Reply(id uint64, status fuse.Status) error {
	return c.send(fuse.OutHeader{Status: -int32(status), Unique: id}, nil, nil)
}

// directReads sends the bytes of a read from where the filesystem has them. go-fuse would
// copy them first, and they can be in a mapped file that only the kernel may safely touch.
type directReads struct {
	fuse.RawFileSystem
	conn *Conn
}

func (d directReads) Read(cancel <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	result, status := d.RawFileSystem.Read(cancel, in, buffer)
	if !status.Ok() {
		return nil, status
	}
	defer result.Done()
	data, status := result.Bytes(buffer)
	if !status.Ok() {
		return nil, status
	}
	if d.conn.send(fuse.OutHeader{Unique: in.Unique}, data, nil) != nil {
		return nil, fuse.EIO // in case the kernel is still waiting
	}
	return nil, ReplySent
}
