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
		var problem error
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
		if slices.ContainsFunc(list.RevokedCertificateEntries, func(entry x509.RevocationListEntry) bool {
			return entry.SerialNumber.Cmp(certificate.SerialNumber) == 0
		}) {
			return fmt.Errorf("the certificate of %s is revoked", certificate.Subject)
		}
		if list.NextUpdate.IsZero() || time.Now().Before(list.NextUpdate) {
			verdict = nil
		}
	}
	return verdict
}
