package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/blockfs/blockfs/internal/bench"
)

const (
	compressedLevel = "MEMORY_AND_DISK_SER"
	frameSize       = 256 << 10 // as in blockfs
)

// compressionTrial writes a text as one compressed block, and reads it on that node.
func compressionTrial(text []byte) trial {
	return trial{name: "compression", run: func(env trialEnv) ([]comparison, error) {
		if err := bench.SetLevel(env.a, compressedLevel); err != nil {
			return nil, err
		}
		c, path := newCodec(text), filepath.Join(env.a, "rdd_0_0")
		received := bytes.Repeat([]byte{1}, len(text))
		speeds, err := env.speeds(len(text),
			func() error { return bench.WriteFile(path, text) }, c.encode,
			func() error { return bench.ReadFile(path, received) }, c.decode,
		)
		if err != nil {
			return nil, err
		}
		return []comparison{
			{"MiB/s", figure{"compressed write", speeds[0]}, figure{"S2 encoding, one thread", speeds[1]}},
			{"MiB/s", figure{"compressed local read", speeds[2]}, figure{"S2 decoding, one thread", speeds[3]}},
		}, errors.Join(bench.RequireSame(path, received, text), c.verify(), env.requireCompressed(path))
	}}
}

func (env trialEnv) requireCompressed(path string) error {
	printed, err := output(os.DevNull, env.blockfs, "locate", "--json", path)
	if err != nil {
		return err
	}
	var located []struct{ Size, Stored int64 }
	if err := json.Unmarshal(printed, &located); err != nil {
		return err
	}
	if len(located) != 1 || located[0].Stored >= located[0].Size {
		return errors.New("the block is not stored compressed")
	}
	return nil
}

// codec runs S2 alone, from memory to memory, with no stream format or checksums.
type codec struct {
	text, decoded []byte
	frames        [][]byte
}

// newCodec touches all its buffers, so that their page faults are not timed.
func newCodec(text []byte) *codec {
	c := &codec{text: text, decoded: bytes.Repeat([]byte{1}, len(text))}
	for range slices.Chunk(text, frameSize) {
		c.frames = append(c.frames, bytes.Repeat([]byte{1}, s2.MaxEncodedLen(frameSize)))
	}
	return c
}

func (c *codec) encode() error {
	for i, frame := range c.frames {
		c.frames[i] = s2.Encode(frame, c.text[i*frameSize:min((i+1)*frameSize, len(c.text))])
	}
	return nil
}

func (c *codec) decode() error {
	for i, frame := range c.frames {
		if _, err := s2.Decode(c.decoded[i*frameSize:], frame); err != nil {
			return err
		}
	}
	return nil
}

func (c *codec) verify() error {
	if !bytes.Equal(c.decoded, c.text) {
		return errors.New("the bytes decoded are not those encoded")
	}
	return nil
}
