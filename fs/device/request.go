package device

import (
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
)

// The opcodes, from linux/fuse.h, that matter to how a request is read and answered.
const (
	opForget      = 2
	opRead        = 15
	opWrite       = 16
	opRelease     = 18
	opGetXattr    = 22
	opListXattr   = 23
	opReadDir     = 28
	opReleaseDir  = 29
	opInterrupt   = 36
	opNotifyReply = 41
	opBatchForget = 42
	opReadDirPlus = 44
)

const (
	// MaxData is the most bytes that a mount may let one request read or write.
	MaxData = 1 << 20
	// maxIoctlData is what the size field of an ioctl's number can hold.
	maxIoctlData = 16 << 10
	// headerRoom is more than the fixed part of any message takes.
	headerRoom = 4 << 10

	smallBuffer, largeBuffer = maxIoctlData + headerRoom, MaxData + headerRoom
)

// Most messages fit in a small buffer, so thousands of requests can wait for locks in little memory.
var smallBuffers, largeBuffers = bufferPool(smallBuffer), bufferPool(largeBuffer)

// buffer is memory from a pool, and the length of the message in it.
type buffer struct {
	pool   *sync.Pool
	memory []byte
	length int
}

func bufferPool(size int) *sync.Pool {
	pool := new(sync.Pool)
	pool.New = func() any { return &buffer{pool: pool, memory: make([]byte, size)} }
	return pool
}

func (b *buffer) message() []byte { return b.memory[:b.length] }
func (b *buffer) free()           { b.pool.Put(b) }

// request is one of the kernel's. Whoever answers it frees its buffer.
type request struct {
	*buffer
	header
}

// header is what the workers know of a request.
type header struct {
	opcode uint32
	id     uint64
	thread uint32
}

// unknownThread stands for the kernel, and for any thread in another PID namespace.
const unknownThread = 0

func (h header) isRelease() bool { return h.opcode == opRelease || h.opcode == opReleaseDir }

// movesData is true of the requests of which one thread can have several under way.
func (h header) movesData() bool { return h.opcode == opRead || h.opcode == opWrite }

// readRequest waits for a request.
func readRequest(conn *Conn) (_ *request, err error) {
	b := largeBuffers.Get().(*buffer) // the kernel refuses one that could not hold a write
	if b.length, err = conn.read(b.memory); err != nil {
		b.free()
		return nil, err
	}
	if b.length <= smallBuffer {
		small := smallBuffers.Get().(*buffer)
		small.length = copy(small.memory, b.message())
		b.free()
		b = small
	}
	in := decode[fuse.InHeader](b.message())
	return &request{b, header{opcode: in.Opcode, id: in.Unique, thread: in.Pid}}, nil
}

// replyBuffer returns a buffer that any reply to the request fits in.
func (r *request) replyBuffer() *buffer {
	switch r.opcode {
	case opRead, opReadDir, opReadDirPlus, opGetXattr, opListXattr:
		return largeBuffers.Get().(*buffer)
	}
	return smallBuffers.Get().(*buffer)
}
