package wire

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"

	"github.com/blockfs/blockfs/internal/block"
)

// protocolName is negotiated in TLS, to tell another service from a node with
// another secret.
const protocolName = "blockfs"

var (
	errNotBlockfs  = errors.New("it is not a blockfs node")
	errWrongSecret = errors.New("it has a different cluster secret")
)

// newTLSConfig returns the configuration of both ends of a connection. Every
// member derives the same key, and trusts whoever proves that it has it too.
func newTLSConfig(secret Secret) (*tls.Config, error) {
	if secret == (Secret{}) {
		return nil, block.ErrInvalid.Errorf("no cluster secret was given")
	}
	key := ed25519.NewKeyFromSeed(secret.Key("tls"))
	public := key.Public().(ed25519.PublicKey)
	blank := &x509.Certificate{} // only its key is ever looked at
	certificate, err := x509.CreateCertificate(rand.Reader, blank, blank, public, key)
	if err != nil {
		return nil, fmt.Errorf("make a certificate from the cluster secret: %w", err)
	}
	return &tls.Config{
		MinVersion:         tls.VersionTLS13,
		NextProtos:         []string{protocolName},
		Certificates:       []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, // VerifyConnection pins the key instead
		// A resumed session would skip the proof that the peer has the key.
		SessionTicketsDisabled: true,
		// Small first records help a browser, but split our frames over writes.
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			switch {
			case state.NegotiatedProtocol != protocolName:
				return errNotBlockfs
			case !public.Equal(state.PeerCertificates[0].PublicKey):
				return errWrongSecret
			default:
				return nil
			}
		},
	}, nil
}

// explainTLS names the cause of a dialer's failed TLS handshake.
func explainTLS(addr string, err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, ok := errors.AsType[*net.OpError](err)
	alerted := ok && op.Op == "remote error" // crypto/tls exports no type for a peer's alert
	switch {
	case errors.Is(err, errWrongSecret):
		return refused(addr, errWrongSecret)
	case errors.Is(err, errNotBlockfs), notTLS, alerted:
		return refused(addr, errNotBlockfs)
	default:
		return unreachable(addr, fmt.Errorf("%w (%s)", errNoHandshake, cause(err).Error()))
	}
}
