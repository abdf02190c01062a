package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/blockfs/blockfs/internal/block"
	"github.com/blockfs/blockfs/internal/codec"
)

func frameOf[T any](t testing.TB, kind frameKind, value T) []byte {
	t.Helper()
	body, err := codec.Marshal(value)
	require.NoError(t, err)
	return append(binary.BigEndian.AppendUint32([]byte{byte(kind)}, uint32(len(body))), body...)
}

// cutFrame is the format, with no buffers or quotas.
func cutFrame(stream []byte) (kind frameKind, body, rest []byte) {
	if len(stream) < headerSize || int(binary.BigEndian.Uint32(stream[1:])) > len(stream)-headerSize {
		return 0, nil, nil
	}
	end := headerSize + binary.BigEndian.Uint32(stream[1:])
	return frameKind(stream[0]), stream[headerSize:end], stream[end:]
}

// A Conn yields exactly the frames before the first bad one, fails from then
// on, and gives back the room that it took.
func FuzzFrames(f *testing.F) {
	const smallBuffer = 64 // so that short inputs outgrow it too
	message, failure := frameOf(f, frameMessage, "hello"), frameOf(f, frameError, block.Portable(block.ErrBusy))
	f.Add(bytes.Join([][]byte{message, failure, frameOf(f, frameMessage, strings.Repeat("x", smallBuffer)), message[:7]}, nil))
	f.Add(append(frameOf(f, frameHangUp, block.Portable(block.ErrIO)), message...))
	f.Add(append(frameOf(f, frameOpen, "echo"), message...))
	f.Add(append(frameOf(f, frameMessage, []int{1}), message...))
	f.Add(binary.BigEndian.AppendUint32([]byte{byte(frameMessage)}, bufferSize+1))
	f.Add(binary.BigEndian.AppendUint32([]byte{byte(frameMessage)}, MaxFrame+1))

	client, server := pair(f)
	socket, err := client.connect(f.Context(), server.Addr(), patience) // only for its deadlines
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, stream []byte) {
		room := newQuota("bytes", maxFrameBytes)
		c := &Conn{link: &link{tcp: socket.tcp, in: bufio.NewReaderSize(bytes.NewReader(stream), smallBuffer), out: socket.out, frameBytes: room}}
		for usable := true; usable; {
			got, err := Receive[string](c)
			kind, body, rest := cutFrame(stream)
			text, notText := codec.Unmarshal[string](body)
			sent, notError := codec.Unmarshal[block.Error](body)
			stream = rest
			switch {
			case kind == frameMessage && notText == nil:
				require.NoError(t, err)
				require.Equal(t, text, got)
			case (kind == frameError || kind == frameHangUp) && notError == nil:
				require.Equal(t, &sent, err)
				usable = kind == frameError
			default:
				require.ErrorIs(t, err, block.ErrUnreachable)
				usable = false
			}
		}
		_, err := Receive[string](c)
		require.Error(t, err)
		require.Zero(t, room.used)
	})
}
