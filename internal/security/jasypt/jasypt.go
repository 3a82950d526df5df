// Package jasypt decrypts the ENC(...) values that Jasypt's StandardPBEStringEncryptor makes.
//
// A value is the Base64 of a salt, an optional initialisation vector and a padded CBC ciphertext. The first two are one
// cipher block each. Nothing authenticates it, so a wrong password shows only as bad padding or text.
package jasypt

import (
	"bytes"
	"crypto/cipher"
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
	size, header := a.blockBytes, a.blockBytes
	if a.storesIV || k.RandomIV {
		header += size
	}
	if len(data) <= header || len(data)%size != 0 {
		return "", errUndecryptable
	}
	key, iv, err := a.derive(pbe.Secret{Password: norm.NFC.String(k.Password), Salt: data[:size], Iterations: k.Iterations})
	if err != nil {
		return "", err
	}
	if a.storesIV {
		iv = data[size:header]
	}
	block, err := a.newCipher(key)
	if err != nil {
		return "", err
	}
	plain := data[header:]
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, plain)
	padding := plain[len(plain)-1]
	plain, padded := bytes.CutSuffix(plain, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || int(padding) > size || !utf8.Valid(plain) {
		return "", errUndecryptable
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
