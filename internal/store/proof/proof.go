// Package proof lets two brokers show each other that they have the same key, inside a session of TLS 1.3 that no authority
// vouches for. A proof is worthless in any other session, so it can be neither replayed nor relayed.
package proof

import (
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
)

// Bytes is the size of a proof.
const Bytes = sha256.Size

// Purpose keeps a proof that was made for one protocol from counting in another.
type Purpose string

// The purposes, as labels for keying material (RFC 5705).
const (
	Replica Purpose = "EXPORTER-godwit-replica"
	Mirror  Purpose = "EXPORTER-godwit-mirror"
)

// Side keeps a proof from being sent back to the one who made it.
type Side string

// The sides of a connection.
const (
	Caller Side = "caller"
	Called Side = "called"
)

// NewConfig returns a configuration for either side, with a certificate that is made up for the occasion.
// It trusts any other certificate, so nothing of a session counts before the other side's proof.
func NewConfig() (*tls.Config, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := new(x509.Certificate)
	raw, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{{Certificate: [][]byte{raw}, PrivateKey: private}},
		SessionTicketsDisabled: true, DynamicRecordSizingDisabled: true, InsecureSkipVerify: true,
	}, nil
}

// Of completes the handshake, and returns what one side has to show: the HMAC-SHA256 of its name and of keying material
// from the session.
func Of(session *tls.Conn, purpose Purpose, side Side, key []byte) ([]byte, error) {
	if err := session.Handshake(); err != nil {
		return nil, err
	}
	state := session.ConnectionState()
	material, err := state.ExportKeyingMaterial(string(purpose), nil, Bytes)
	if err != nil {
		return nil, err
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(append([]byte(side), material...))
	return mac.Sum(nil), nil
}
