// Package jasypt decrypts the ENC(...) values that Jasypt's StandardPBEStringEncryptor makes.
//
// A value is the Base64 of a salt, an optional initialisation vector and a ciphertext, which is padded CBC except in RC4.
// The first two are one cipher block each. Nothing authenticates it, so a wrong password shows only as bad padding or text.
package jasypt

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/godwit-mq/godwit/internal/security/pbe"
)

// Jasypt's defaults.
const (
	DefaultAlgorithm  = "PBEWithMD5AndDES"
	DefaultIterations = 1000
)

var errUndecryptable = errors.New("an ENC(...) value cannot be decrypted; check the encryption password and the algorithm")

// Key decrypts values.
type Key struct {
	Password, Algorithm string
	Iterations          int
	// RandomIV says that values hold an initialisation vector, as they always do with Java's own AES.
	RandomIV bool
	// Hexadecimal says that values are not in Base64.
	Hexadecimal bool
}

// CheckAlgorithm refuses an algorithm that Decrypt does not know.
func CheckAlgorithm(name string) error {
	_, err := algorithmNamed(name)
	return err
}

// IsEncrypted reports whether a text has the form ENC(...).
func IsEncrypted(text string) bool {
	text = strings.TrimSpace(text)
	return strings.HasPrefix(text, "ENC(") && strings.HasSuffix(text, ")")
}

// Decrypt returns what an ENC(...) value stands for, and any other text as it is.
func (k Key) Decrypt(text string) (string, error) {
	if !IsEncrypted(text) {
		return text, nil
	}
	a, err := algorithmNamed(k.Algorithm)
	if err != nil {
		return "", err
	}
	data, err := k.decode(strings.TrimSpace(text))
	if err != nil {
		return "", err
	}
	const streamSaltBytes, streamIVBytes = 8, 16
	saltBytes := cmp.Or(a.blockBytes, streamSaltBytes)
	header := saltBytes
	if a.storesIV || k.RandomIV {
		header += cmp.Or(a.blockBytes, streamIVBytes)
	}
	if len(data) < header {
		return "", errUndecryptable
	}
	key, iv, err := a.derive(pbe.Secret{Password: norm.NFC.String(k.Password), Salt: data[:saltBytes], Iterations: k.Iterations})
	if err != nil {
		return "", err
	}
	if a.storesIV {
		iv = data[saltBytes:header]
	}
	plain, err := a.decrypt(key, iv, data[header:])
	if err != nil || !utf8.Valid(plain) {
		return "", cmp.Or(err, errUndecryptable)
	}
	return string(plain), nil
}

func (k Key) decode(value string) ([]byte, error) {
	decode, form := base64.StdEncoding.DecodeString, "Base64"
	if k.Hexadecimal {
		decode, form = hex.DecodeString, "hexadecimal"
	}
	data, err := decode(value[len("ENC(") : len(value)-1])
	if err != nil {
		return nil, errors.New("an ENC(...) value is not in " + form)
	}
	return data, nil
}
