// Package jasypt decrypts the ENC(...) values that Jasypt's StandardPBEStringEncryptor makes.
//
// A value is the Base64 of a salt, an optional initialisation vector and a padded CBC ciphertext. The first two are one
// cipher block each. Nothing authenticates it, so a wrong password shows only as bad padding or text.
package jasypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"hash"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Jasypt's defaults.
const (
	DefaultAlgorithm  = "PBEWithMD5AndDES"
	DefaultIterations = 1000
)

const tripleDES = "PBEWithMD5AndTripleDES"

var (
	errUndecryptable = errors.New("an ENC(...) value cannot be decrypted; check the encryption password and the algorithm")

	aesAlgorithm = regexp.MustCompile(`^PBEWITHHMACSHA(1|224|256|384|512)ANDAES_(128|256)$`)
	hashes       = map[string]func() hash.Hash{"1": sha1.New, "224": sha256.New224, "256": sha256.New, "384": sha512.New384, "512": sha512.New}
	keyBytes     = map[string]int{"128": 16, "256": 32}
)

// Key decrypts values.
type Key struct {
	Password, Algorithm string
	Iterations          int
	// RandomIV says that values hold an initialisation vector, as they always do with AES.
	RandomIV bool
}

// CheckAlgorithm refuses an algorithm that Decrypt does not know.
func CheckAlgorithm(name string) error {
	if strings.EqualFold(name, DefaultAlgorithm) || strings.EqualFold(name, tripleDES) || aesAlgorithm.MatchString(strings.ToUpper(name)) {
		return nil
	}
	return errors.New("the algorithm is not supported; encrypt the values again with PBEWithHmacSHA256AndAES_256")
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
	if err := CheckAlgorithm(k.Algorithm); err != nil {
		return "", err
	}
	text = strings.TrimSpace(text)
	data, err := base64.StdEncoding.DecodeString(text[len("ENC(") : len(text)-1])
	if err != nil {
		return "", errors.New("an ENC(...) value is not in Base64")
	}
	size, header := des.BlockSize, des.BlockSize
	if aesAlgorithm.MatchString(strings.ToUpper(k.Algorithm)) {
		size, header = aes.BlockSize, 2*aes.BlockSize
	} else if k.RandomIV {
		header += size
	}
	if len(data) <= header || len(data)%size != 0 {
		return "", errUndecryptable
	}
	block, iv, err := k.derive(data[:size], data[size:header])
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

// derive returns the cipher and its initialisation vector, which the DES algorithms make from the password.
func (k Key) derive(salt, storedIV []byte) (_ cipher.Block, iv []byte, _ error) {
	password := []byte(norm.NFC.String(k.Password))
	if parts := aesAlgorithm.FindStringSubmatch(strings.ToUpper(k.Algorithm)); parts != nil {
		key, err := pbkdf2.Key(hashes[parts[1]], string(password), salt, k.Iterations, keyBytes[parts[2]])
		if err != nil {
			return nil, nil, err
		}
		block, err := aes.NewCipher(key)
		return block, storedIV, err
	}
	if strings.EqualFold(k.Algorithm, tripleDES) {
		derived := slices.Concat(k.stretch(salt[:4], password), k.stretch(salt[4:], password))
		block, err := des.NewTripleDESCipher(derived[:24])
		return block, derived[24:], err
	}
	derived := k.stretch(slices.Concat(password, salt), nil)
	block, err := des.NewCipher(derived[:8])
	return block, derived[8:], err
}

// stretch hashes a seed again and again, each time with the suffix.
func (k Key) stretch(seed, suffix []byte) []byte {
	for range max(k.Iterations, 1) {
		sum := md5.Sum(slices.Concat(seed, suffix))
		seed = sum[:]
	}
	return seed
}
