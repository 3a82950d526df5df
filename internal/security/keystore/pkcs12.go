package keystore

import (
	"crypto"
	"crypto/hmac"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/godwit-mq/godwit/internal/security/pbe"
)

var (
	oidData        = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 7, 1}
	oidShroudedKey = asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 12, 10, 1, 2}
	oidSHA256      = asn1.ObjectIdentifier{2, 16, 840, 1, 101, 3, 4, 2, 1}
)

// pfx is a PKCS12 file (RFC 7292). Its content is a list of safes, and a safe is a list of bags.
type pfx struct {
	Version int
	Content plainData
	MAC     macData
}

type plainData struct {
	Type asn1.ObjectIdentifier
	Data []byte `asn1:"tag:0,explicit"`
}

type macData struct {
	Digest struct {
		Algorithm pkix.AlgorithmIdentifier
		Sum       []byte
	}
	Salt       []byte
	Iterations int `asn1:"optional,default:1"`
}

// openPKCS12 tries each of the library's readers, as each takes only one shape of store.
func (s Store) openPKCS12() (contents, error) {
	c, err := openOneKey(s.Data, s.Password)
	if err == nil {
		return c, nil
	} else if errors.Is(err, pkcs12.ErrIncorrectPassword) {
		return contents{}, errors.New("the password is wrong")
	}
	if certificates, err := pkcs12.DecodeTrustStore(s.Data, s.Password); err == nil {
		return contents{certificates: certificates}, nil
	}
	// The library checks the MAC before it looks for a second key, so this is a store whose MAC is right.
	if err.Error() == "pkcs12: expected exactly one key bag" {
		c, err = s.openSeveralKeys()
	}
	if err != nil {
		return contents{}, fmt.Errorf("it cannot be read as PKCS12: %w", err)
	}
	return c, nil
}

func openOneKey(data []byte, password string) (contents, error) {
	key, first, others, err := pkcs12.DecodeChain(data, password)
	return contents{[]crypto.PrivateKey{key}, append([]*x509.Certificate{first}, others...)}, err
}

// openSeveralKeys gives the library, which reads only one key, a store for each key with all the certificates.
func (s Store) openSeveralKeys() (all contents, _ error) {
	var file pfx
	var safes []asn1.RawValue
	if err := errors.Join(unmarshal(s.Data, &file), unmarshal(file.Content.Data, &safes)); err != nil {
		return all, err
	}
	for i, safe := range safes {
		keys, others := sortBags(safe)
		for _, key := range keys {
			single := slices.Clone(safes)
			single[i] = marshal(plainData{oidData, marshal(append(slices.Clip(others), key)).FullBytes})
			c, err := openOneKey(s.seal(single), s.Password)
			if err != nil {
				return all, err
			}
			all.keys, all.certificates = append(all.keys, c.keys...), c.certificates
		}
	}
	if all.keys == nil {
		return all, errors.New("its keys are not where keytool puts them; convert it with keytool -importkeystore")
	}
	return all, nil
}

// sortBags returns nothing for a safe that is encrypted as a whole, as that of the certificates is.
func sortBags(safe asn1.RawValue) (keys, others []asn1.RawValue) {
	var plain plainData
	var bags []asn1.RawValue
	if unmarshal(safe.FullBytes, &plain) != nil || unmarshal(plain.Data, &bags) != nil {
		return nil, nil
	}
	for _, bag := range bags {
		var kind asn1.ObjectIdentifier
		if unmarshal(bag.Bytes, &kind) == nil && kind.Equal(oidShroudedKey) {
			keys = append(keys, bag)
		} else {
			others = append(others, bag)
		}
	}
	return keys, others
}

// seal makes a file of safes, with the MAC that the library insists on.
func (s Store) seal(safes []asn1.RawValue) []byte {
	file := pfx{Version: 3, Content: plainData{oidData, marshal(safes).FullBytes}, MAC: macData{Iterations: 1}}
	secret := pbe.Secret{Password: s.Password, Hash: sha256.New}
	mac := hmac.New(sha256.New, secret.Derive(pbe.MACKey, sha256.Size))
	mac.Write(file.Content.Data)
	file.MAC.Digest.Algorithm.Algorithm, file.MAC.Digest.Sum = oidSHA256, mac.Sum(nil)
	return marshal(file).FullBytes
}

func unmarshal(der []byte, into any) error {
	_, err := asn1.Unmarshal(der, into)
	return err
}

func marshal(value any) asn1.RawValue {
	der, _ := asn1.Marshal(value) // Only a type that ASN.1 lacks could fail.
	return asn1.RawValue{FullBytes: der}
}
