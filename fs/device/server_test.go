package device

import (
	"log/slog"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// oneFile has a file with some text, whose reads past the start wait to be interrupted.
type oneFile struct {
	fuse.RawFileSystem
	waiting chan struct{}
}

func (f oneFile) Read(cancel <-chan struct{}, in *fuse.ReadIn, _ []byte) (fuse.ReadResult, fuse.Status) {
	if in.Offset == 0 {
		return fuse.ReadResultData([]byte("text")), fuse.OK
	}
	f.waiting <- struct{}{}
	<-cancel
	return nil, fuse.EINTR
}

// fakeKernel is the other end of a socket that stands for the device.
type fakeKernel struct {
	t         *testing.T
	end, conn *Conn
	file      oneFile
}

func newFakeKernel(t *testing.T) fakeKernel {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	k := fakeKernel{t, NewConn(ends[0]), NewConn(ends[1]), oneFile{fuse.NewDefaultRawFileSystem(), make(chan struct{})}}
	const opInit = 26
	k.send(bytesOf(&fuse.InitIn{InHeader: fuse.InHeader{Opcode: opInit}, Major: 7, Minor: 40}))
	done, err := Serve(k.conn, k.file, &fuse.MountOptions{}, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	header, _ := k.receive()
	require.Zero(t, header.Status)
	t.Cleanup(func() {
		k.unmount()
		<-done
		require.NoError(t, k.end.Close())
	})
	return k
}

func (k fakeKernel) unmount() {
	require.NoError(k.t, k.end.control(func(fd int) error { return unix.Shutdown(fd, unix.SHUT_WR) }))
}

func (k fakeKernel) send(message []byte) { require.NoError(k.t, k.end.write(message)) }

func (k fakeKernel) receive() (fuse.OutHeader, []byte) {
	message := make([]byte, headerRoom)
	n, err := k.end.read(message)
	require.NoError(k.t, err)
	header := decode[fuse.OutHeader](message)
	require.EqualValues(k.t, n, header.Length)
	return header, message[len(bytesOf(&header)):n]
}

func (k fakeKernel) read(id, offset uint64) {
	k.send(bytesOf(&fuse.ReadIn{InHeader: fuse.InHeader{Opcode: opRead, Unique: id, NodeId: 2}, Offset: offset, Size: MaxData}))
}

func TestEachReadGetsOneReply(t *testing.T) {
	k := newFakeKernel(t)
	k.read(2, 1)
	<-k.file.waiting
	k.read(4, 0)
	header, data := k.receive()
	require.Equal(t, fuse.OutHeader{Length: header.Length, Unique: 4}, header)
	require.Equal(t, "text", string(data))

	k.send(bytesOf(&fuse.InterruptIn{InHeader: fuse.InHeader{Opcode: opInterrupt, Unique: 3}, Unique: 2}))
	header, _ = k.receive()
	require.Equal(t, fuse.OutHeader{Length: header.Length, Status: -int32(fuse.EINTR), Unique: 2}, header)
}

func TestTheEndOfTheMountInterruptsRequests(t *testing.T) {
	k := newFakeKernel(t)
	k.read(2, 1)
	<-k.file.waiting
	k.unmount()
	header, _ := k.receive()
	require.EqualValues(t, -fuse.EINTR, header.Status)
}

func TestRoundTripEndsWithItsAnswerOrTheMount(t *testing.T) {
	k := newFakeKernel(t)
	result := make(chan bool)
	ask := func() {
		go func() { result <- k.conn.RoundTrip() }()
		header, _ := k.receive()
		require.EqualValues(t, -fuse.NOTIFY_RETRIEVE_CACHE, header.Status)
	}
	ask()
	k.send(bytesOf(&fuse.NotifyRetrieveIn{InHeader: fuse.InHeader{Opcode: opNotifyReply, Unique: 1}}))
	require.True(t, <-result)
	ask()
	k.unmount()
	require.False(t, <-result)
}
