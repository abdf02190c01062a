// Command delayline carries IPv4 packets between network namespaces, each after a fixed delay. It
// does netem's job on kernels that lack it.
//
// It makes a TUN device in each namespace. The last byte of that device's address must be the namespace's
// position among the arguments, counted from 1. One thread does all the work, so that the line takes as little as
// it can from the programs that are being measured.
package main

import (
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/alecthomas/kong"
	"golang.org/x/sys/unix"

	"github.com/blockfs/blockfs/test/harness"
)

// wakeTime is about how late a thread wakes on an idle virtual machine. The line ends each sleep this
// much early, and polls for any time that is left.
const wakeTime = 40 * time.Microsecond

type options struct {
	RoundTrip  time.Duration `required:"" help:"Time to add to a round trip."`
	Device     string        `required:"" help:"Name of the TUN device in each namespace."`
	Namespaces []string      `arg:"" help:"Paths of the network namespaces."`
}

func main() {
	var opts options
	kong.Parse(&opts).FatalIfErrorf(run(opts))
}

func run(opts options) error {
	var devices []unix.PollFd
	for _, namespace := range opts.Namespaces {
		err := harness.InNetwork(namespace, func() error {
			fd, err := attach(opts.Device)
			devices = append(devices, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
			return err
		})
		if err != nil {
			return err
		}
	}
	// By default the kernel may end this thread's sleeps 50 µs late.
	runtime.LockOSThread()
	if err := unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	return carry(devices, &line{delay: opts.RoundTrip / 2})
}

// attach makes a TUN device in the current network namespace.
func attach(name string) (int, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return 0, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK, 0)
	if err != nil {
		return 0, os.NewSyscallError("open /dev/net/tun", err)
	}
	return fd, os.NewSyscallError("TUNSETIFF", unix.IoctlIfreq(fd, unix.TUNSETIFF, request))
}

// carry moves packets from the devices into the line, and from the line to their destinations.
func carry(devices []unix.PollFd, l *line) error {
	for {
		for packet := range l.arrivals(time.Now()) {
			if host := destination(packet); 1 <= host && host <= len(devices) {
				_, _ = unix.Write(int(devices[host-1].Fd), packet) // a network may lose a packet
			}
		}
		watched := devices
		if l.isFull() {
			watched = nil
		}
		var timeout *unix.Timespec
		if due, busy := l.nextArrival(); busy {
			timeout = new(unix.NsecToTimespec(max(0, time.Until(due)-wakeTime).Nanoseconds()))
		}
		if _, err := unix.Ppoll(watched, timeout, nil); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return os.NewSyscallError("ppoll", err)
		}
		for _, device := range watched {
			if device.Revents == 0 {
				continue
			}
			buffer := l.buffer()
			size, err := unix.Read(int(device.Fd), buffer)
			if err != nil {
				return os.NewSyscallError("read", err)
			}
			l.send(buffer[:size], time.Now())
		}
	}
}

// destination returns the last byte of an IPv4 packet's destination, or 0 for any other packet.
func destination(packet []byte) int {
	const headerSize = 20 // which ends with the destination
	if len(packet) < headerSize || packet[0]>>4 != 4 {
		return 0
	}
	return int(packet[headerSize-1])
}
