package main

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/alecthomas/kong"

	nodeaddress "github.com/blockfs/blockfs/node/address"
)

var (
	hostName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)
	// numeric matches a port, or a mistyped IP address. No host name ends in a label of digits.
	numeric = regexp.MustCompile(`(^|\.)[0-9]+\.?$`)
)

// isHost also accepts "", which is every address to a listener and this machine to a caller.
func isHost(host string) bool {
	_, err := netip.ParseAddr(host)
	return host == "" || err == nil || hostName.MatchString(host) && !numeric.MatchString(host)
}

func isPort(port string) bool {
	_, err := strconv.ParseUint(port, 10, 16)
	return err == nil
}

// address is HOST:PORT, HOST for the founder's port, or PORT for :PORT.
type address string

func (a *address) UnmarshalText(text []byte) error {
	trimmed := strings.TrimSpace(string(text))
	host, port, err := net.SplitHostPort(trimmed)
	if isPort(trimmed) {
		host, port = "", trimmed
	} else if err != nil {
		host, port = strings.Trim(trimmed, "[]"), nodeaddress.DefaultPort
	}
	if !isHost(host) || !isPort(port) || trimmed == "" {
		return fmt.Errorf("%q is not an address such as 10.0.0.5:%s", text, nodeaddress.DefaultPort)
	}
	*a = address(net.JoinHostPort(host, port))
	return nil
}

// members is the addresses to join. An empty value is refused: it is what an unset shell
// variable or a template leaves, and the node would found a cluster of its own.
type members []address

// Decode adds to the list, since the flag can be repeated.
func (m *members) Decode(ctx *kong.DecodeContext) error {
	texts, err := popTexts(ctx, "address")
	if err != nil {
		return err
	}
	words := strings.FieldsFunc(strings.Join(texts, ","), func(r rune) bool { return r == ',' || r == ';' || unicode.IsSpace(r) })
	if len(words) == 0 {
		return errors.New(`it is empty: name a member of the cluster or, to found one, leave it out or give "none"`)
	}
	if len(words) == 1 && strings.EqualFold(words[0], "none") {
		return nil
	}
	for _, word := range words {
		var addr address
		if err := addr.UnmarshalText([]byte(word)); err != nil {
			return err
		}
		if isPort(word) || strings.HasSuffix(string(addr), ":0") {
			return fmt.Errorf("%q is not a member's host, or host and port, such as 10.0.0.5:%s", word, nodeaddress.DefaultPort)
		}
		*m = append(*m, addr)
	}
	return nil
}
