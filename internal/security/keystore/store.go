// Package keystore reads Java's key stores and PEM files, and makes a connector's TLS settings from them.
//
// The format of a store is told by its content, as Java's own tools write PKCS12 into files named .jks or .ks.
package keystore

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/sha1"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strings"

	jks "github.com/pavlo-v-chernykh/keystore-go/v4"
	"golang.org/x/text/encoding/charmap"
)

var (
	jksMagic  = []byte{0xfe, 0xed, 0xfe, 0xed}
	pemMark   = []byte("-----BEGIN ")
	errFormat = errors.New("it is not JKS, PKCS12 or PEM; convert it with keytool -importkeystore -deststoretype pkcs12")
)

// derSequence is the first byte of a PKCS12 file.
const derSequence = 0x30

// Store is the bytes of a key store or a trust store, and what opens them.
type Store struct {
	Data     []byte
	Password string
	// KeyPassword is for the keys in a JKS store, if they have one of their own.
	KeyPassword string
	// Certificates are in PEM, for a PEM store that has only keys. Kubernetes and ACME clients keep the two apart.
	Certificates []byte
}

// contents are a store's keys and certificates, not yet paired.
type contents struct {
	keys         []crypto.PrivateKey
	certificates []*x509.Certificate
}

// Identities returns each private key with its chain of certificates.
func (s Store) Identities() (identities []tls.Certificate, _ error) {
	c, err := s.open(true)
	if err != nil {
		return nil, err
	}
	for _, key := range c.keys {
		chain := c.chain(key)
		if chain == nil {
			return nil, errors.New("it holds a private key without its certificate")
		}
		identity := tls.Certificate{PrivateKey: key, Leaf: chain[0]}
		for _, certificate := range chain {
			identity.Certificate = append(identity.Certificate, certificate.Raw)
		}
		identities = append(identities, identity)
	}
	if identities == nil {
		return nil, errors.New("it holds no private key")
	}
	return identities, nil
}

// Trusted returns the certificates that the store vouches for. As in Java, the issuers in a key's chain are not among them.
func (s Store) Trusted() (*x509.CertPool, error) {
	c, err := s.open(false)
	if err != nil {
		return nil, err
	} else if len(c.certificates) == 0 {
		return nil, errors.New("it holds no certificate")
	}
	trusted := slices.Clone(c.certificates)
	for _, key := range c.keys {
		for depth, certificate := range c.chain(key) {
			// An issuer that is also trusted is in the store twice.
			if i := slices.IndexFunc(trusted, certificate.Equal); depth > 0 && i >= 0 {
				trusted = slices.Delete(trusted, i, i+1)
			}
		}
	}
	pool := x509.NewCertPool()
	for _, certificate := range trusted {
		pool.AddCert(unexpiring(certificate))
	}
	return pool, nil
}

// chain returns a key's certificate and then its issuers.
func (c contents) chain(key crypto.PrivateKey) (chain []*x509.Certificate) {
	signer, ok := key.(crypto.Signer)
	if !ok {
		return nil
	}
	follows := func(next *x509.Certificate) bool {
		if len(chain) == 0 {
			public, ok := next.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
			return ok && public.Equal(signer.Public())
		}
		last := chain[len(chain)-1]
		return bytes.Equal(last.RawIssuer, next.RawSubject) && !slices.ContainsFunc(chain, next.Equal) &&
			next.CheckSignature(last.SignatureAlgorithm, last.RawTBSCertificate, last.Signature) == nil
	}
	for i := slices.IndexFunc(c.certificates, follows); i >= 0; i = slices.IndexFunc(c.certificates, follows) {
		chain = append(chain, c.certificates[i])
	}
	return chain
}

func (s Store) open(needKeys bool) (contents, error) {
	switch {
	case s.Certificates != nil && !bytes.Contains(s.Data, pemMark):
		return contents{}, errors.New("only a key in PEM can have its certificate in another file")
	case bytes.HasPrefix(s.Data, jksMagic):
		return s.openJKS(needKeys)
	case bytes.Contains(s.Data, pemMark):
		return fromPEM(slices.Concat(pemBlocks(s.Data), pemBlocks(s.Certificates)))
	case len(s.Data) > 0 && s.Data[0] == derSequence:
		return s.openPKCS12()
	}
	return contents{}, errFormat
}

// openJKS leaves the keys locked unless they are needed, and then lists only their own certificates.
func (s Store) openJKS(needKeys bool) (contents, error) {
	data := s.Data
	if s.Password == "" && len(data) > sha1.Size {
		// Without a password Java skips the closing digest, which the library always checks.
		body := data[:len(data)-sha1.Size]
		digest := sha1.Sum(slices.Concat([]byte("Mighty Aphrodite"), body))
		data = slices.Concat(body, digest[:])
	}
	store := jks.New(jks.WithOrderedAliases(), jks.WithCaseExactAliases())
	if err := store.Load(bytes.NewReader(data), latin1(s.Password)); err != nil {
		return contents{}, errors.New("the password is wrong, or the JKS file is damaged")
	}
	var blocks, trusted []*pem.Block
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, &pem.Block{Type: "CERTIFICATE", Bytes: entry.Certificate.Content})
			continue
		}
		chain, err := store.GetPrivateKeyEntryCertificateChain(alias)
		if err != nil {
			return contents{}, fmt.Errorf("the entry %s: %w", alias, err)
		}
		if needKeys {
			entry, err := store.GetPrivateKeyEntry(alias, latin1(cmp.Or(s.KeyPassword, s.Password)))
			if err != nil {
				return contents{}, fmt.Errorf("the password of the key %s is wrong; set keyStoreKeyPassword", alias)
			}
			blocks = append(blocks, &pem.Block{Type: "PRIVATE KEY", Bytes: entry.PrivateKey})
		} else {
			chain = chain[:min(1, len(chain))]
		}
		for _, certificate := range chain {
			blocks = append(blocks, &pem.Block{Type: "CERTIFICATE", Bytes: certificate.Content})
		}
	}
	return fromPEM(append(blocks, trusted...))
}

// latin1 encodes a password for the JKS library, which takes each byte for a character.
func latin1(password string) (encoded []byte) {
	for _, character := range password {
		b, _ := charmap.ISO8859_1.EncodeRune(character) // Any other character makes a wrong password.
		encoded = append(encoded, b)
	}
	return encoded
}

// pemBlocks skips any text before the first block, such as a byte order mark.
func pemBlocks(data []byte) (blocks []*pem.Block) {
	for block, rest := pem.Decode(data[max(0, bytes.Index(data, pemMark)):]); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	return blocks
}

func fromPEM(blocks []*pem.Block) (c contents, _ error) {
	for _, block := range blocks {
		switch {
		case block.Type == "CERTIFICATE":
			certificate, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return c, err
			}
			c.certificates = append(c.certificates, certificate)
		case strings.HasSuffix(block.Type, "PRIVATE KEY"):
			key, err := parseKey(block.Bytes)
			if err != nil {
				return c, err
			}
			c.keys = append(c.keys, key)
		}
	}
	return c, nil
}

func parseKey(der []byte) (crypto.PrivateKey, error) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	return nil, errors.New("a private key is not RSA, ECDSA or Ed25519, or is encrypted PEM; put such a key in a PKCS12 store")
}
