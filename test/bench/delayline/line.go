package main

import (
	"iter"
	"time"
)

const (
	maxPacketSize = 1 << 16
	maxInFlight   = 1024 // beyond which packets wait in their senders' devices
)

// A line holds the packets that are in flight. All have the same delay, so they arrive in the order
// sent.
type line struct {
	delay    time.Duration
	inFlight []flight
	spare    [][]byte
}

type flight struct {
	packet  []byte
	arrival time.Time
}

// buffer returns room for a packet. It prefers the buffer last used, which is likeliest to be in the
// processor's cache.
func (l *line) buffer() []byte {
	last := len(l.spare) - 1
	if last < 0 {
		return make([]byte, maxPacketSize)
	}
	buffer := l.spare[last]
	l.spare = l.spare[:last]
	return buffer[:maxPacketSize]
}

// send takes a packet that is at the start of a buffer.
func (l *line) send(packet []byte, now time.Time) {
	l.inFlight = append(l.inFlight, flight{packet, now.Add(l.delay)})
}

func (l *line) isFull() bool { return len(l.inFlight) >= maxInFlight }

// nextArrival returns false if nothing is in flight.
func (l *line) nextArrival() (time.Time, bool) {
	if len(l.inFlight) == 0 {
		return time.Time{}, false
	}
	return l.inFlight[0].arrival, true
}

// arrivals removes and yields the packets that are due. Each is valid until the next call of buffer.
func (l *line) arrivals(now time.Time) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for len(l.inFlight) > 0 && !l.inFlight[0].arrival.After(now) {
			packet := l.inFlight[0].packet
			l.inFlight, l.spare = l.inFlight[1:], append(l.spare, packet)
			if !yield(packet) {
				return
			}
		}
	}
}
