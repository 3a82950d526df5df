package keystore

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Revocations are lists of revoked certificates.
type Revocations []*x509.RevocationList

// ParseRevocations reads one list in DER, or any number in PEM.
func ParseRevocations(data []byte) (lists Revocations, _ error) {
	blocks := pemBlocks(data)
	if blocks == nil {
		blocks = []*pem.Block{{Bytes: data}}
	}
	for _, block := range blocks {
		list, err := x509.ParseRevocationList(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("it is not a version 2 revocation list: %w", err)
		}
		lists = append(lists, list)
	}
	return lists, nil
}

// check passes if one of the chains has nothing revoked.
func (r Revocations) check(chains [][]*x509.Certificate) (problems error) {
	for _, chain := range chains {
		problem := r.checkTrusted(chain[len(chain)-1])
		for i := 1; i < len(chain) && problem == nil; i++ {
			problem = r.checkOne(chain[i-1], chain[i])
		}
		if problem == nil {
			return nil
		}
		problems = errors.Join(problems, problem)
	}
	return problems
}

// checkOne refuses, as Java does, a certificate whose issuer has no current list.
func (r Revocations) checkOne(certificate, issuer *x509.Certificate) error {
	verdict := fmt.Errorf("crlPath has no current list from %s", issuer.Subject)
	for _, list := range r {
		if !bytes.Equal(list.RawIssuer, certificate.RawIssuer) || list.CheckSignatureFrom(issuer) != nil {
			continue
		}
		if revokes(list, certificate) {
			return errRevoked(certificate)
		}
		if list.NextUpdate.IsZero() || time.Now().Before(list.NextUpdate) {
			verdict = nil
		}
	}
	return verdict
}

// checkTrusted refuses a certificate from the trust store that its issuer has revoked. That issuer may not be at hand, so
// the list is believed by its name, which can only keep somebody out. A root is passed over, as it may share a serial
// number with a certificate that it has issued.
func (r Revocations) checkTrusted(certificate *x509.Certificate) error {
	if bytes.Equal(certificate.RawIssuer, certificate.RawSubject) {
		return nil
	}
	for _, list := range r {
		if bytes.Equal(list.RawIssuer, certificate.RawIssuer) && revokes(list, certificate) {
			return errRevoked(certificate)
		}
	}
	return nil
}

func revokes(list *x509.RevocationList, certificate *x509.Certificate) bool {
	return slices.ContainsFunc(list.RevokedCertificateEntries, func(entry x509.RevocationListEntry) bool {
		return entry.SerialNumber.Cmp(certificate.SerialNumber) == 0
	})
}

func errRevoked(certificate *x509.Certificate) error {
	return fmt.Errorf("the certificate of %s is revoked", certificate.Subject)
}
