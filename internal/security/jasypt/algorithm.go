package jasypt

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/md5"
	"crypto/pbkdf2"
	"crypto/rc4"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"hash"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/security/jasypt/rc2"
	"github.com/godwit-mq/godwit/internal/security/pbe"
)

// algorithm is a cipher, and the way in which a password becomes its key.
type algorithm struct {
	// blockBytes is 0 for RC4, which is a stream, and has no newCipher.
	blockBytes int
	newCipher  func(key []byte) (cipher.Block, error)
	// derive returns no initialisation vector if storesIV is set, as each value then holds its own.
	derive   func(pbe.Secret) (key, iv []byte, err error)
	storesIV bool
}

var (
	javaAES   = regexp.MustCompile(`^PBEWITHHMACSHA(1|224|256|384|512|512/224|512/256)ANDAES_(128|256)$`)
	bouncyAES = regexp.MustCompile(`^PBEWITHSHA-?(|1|256)AND(128|192|256)BITAES-(?:CBC-)?BC$`)
	javaRC    = regexp.MustCompile(`^PBEWITHSHA1ANDRC([24])_(40|128)$`)
	bouncyRC  = regexp.MustCompile(`^PBEWITHSHA1?AND(40|128)BITRC([24])(?:-CBC)?$`)

	hashes = map[string]func() hash.Hash{
		"": sha1.New, "1": sha1.New, "224": sha256.New224, "256": sha256.New, "384": sha512.New384, "512": sha512.New,
		"512/224": sha512.New512_224, "512/256": sha512.New512_256,
	}
)

const tripleDESKeyBytes = 24

// algorithmNamed knows the names of Java's own provider and of Bouncy Castle's.
func algorithmNamed(name string) (algorithm, error) {
	name = strings.ToUpper(name)
	if parts := javaAES.FindStringSubmatch(name); parts != nil {
		return algorithm{aes.BlockSize, aes.NewCipher, byPBKDF2(hashes[parts[1]], bytesOf(parts[2])), true}, nil
	}
	if parts := bouncyAES.FindStringSubmatch(name); parts != nil {
		return algorithm{aes.BlockSize, aes.NewCipher, byPKCS12(hashes[parts[1]], bytesOf(parts[2]), aes.BlockSize), false}, nil
	}
	if parts := javaRC.FindStringSubmatch(bouncyRC.ReplaceAllString(name, "PBEWITHSHA1ANDRC${2}_$1")); parts != nil {
		derive := byPKCS12(sha1.New, bytesOf(parts[2]), rc2.BlockSize)
		if parts[1] == "4" {
			return algorithm{derive: derive}, nil
		}
		return algorithm{rc2.BlockSize, rc2.NewCipher, derive, false}, nil
	}
	switch name {
	case "PBEWITHMD5ANDDES":
		return algorithm{des.BlockSize, des.NewCipher, byMD5, false}, nil
	case "PBEWITHMD5ANDTRIPLEDES":
		return algorithm{des.BlockSize, des.NewTripleDESCipher, byMD5Twice, false}, nil
	case "PBEWITHSHA1ANDDESEDE", "PBEWITHSHAAND3-KEYTRIPLEDES-CBC":
		return algorithm{des.BlockSize, des.NewTripleDESCipher, byPKCS12(sha1.New, tripleDESKeyBytes, des.BlockSize), false}, nil
	}
	return algorithm{}, errors.New("the algorithm is not supported; encrypt the values again with PBEWithHmacSHA256AndAES_256")
}

// decrypt works in place, and returns the text without any padding.
func (a algorithm) decrypt(key, iv, text []byte) ([]byte, error) {
	if a.blockBytes == 0 {
		stream, err := rc4.NewCipher(key)
		if err == nil {
			stream.XORKeyStream(text, text)
		}
		return text, err
	}
	if len(text) == 0 || len(text)%a.blockBytes != 0 {
		return nil, errUndecryptable
	}
	block, err := a.newCipher(key)
	if err != nil {
		return nil, err
	}
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(text, text)
	padding := text[len(text)-1]
	text, padded := bytes.CutSuffix(text, bytes.Repeat([]byte{padding}, int(padding)))
	if !padded || padding == 0 || int(padding) > a.blockBytes {
		return nil, errUndecryptable
	}
	return text, nil
}

func bytesOf(bits string) int {
	n, _ := strconv.Atoi(bits) // The patterns admit only numbers.
	return n / 8
}

func byPBKDF2(h func() hash.Hash, keyBytes int) func(pbe.Secret) (key, iv []byte, err error) {
	return func(s pbe.Secret) (key, iv []byte, err error) {
		key, err = pbkdf2.Key(h, s.Password, s.Salt, s.Iterations, keyBytes)
		return key, nil, err
	}
}

func byPKCS12(h func() hash.Hash, keyBytes, ivBytes int) func(pbe.Secret) (key, iv []byte, err error) {
	return func(s pbe.Secret) (key, iv []byte, err error) {
		s.Hash = h
		return s.Derive(pbe.CipherKey, keyBytes), s.Derive(pbe.IV, ivBytes), nil
	}
}

func byMD5(s pbe.Secret) (key, iv []byte, err error) {
	derived := stretch(slices.Concat([]byte(s.Password), s.Salt), nil, s.Iterations)
	return derived[:des.BlockSize], derived[des.BlockSize:], nil
}

func byMD5Twice(s pbe.Secret) (key, iv []byte, err error) {
	password := []byte(s.Password)
	derived := slices.Concat(stretch(s.Salt[:4], password, s.Iterations), stretch(s.Salt[4:], password, s.Iterations))
	return derived[:tripleDESKeyBytes], derived[tripleDESKeyBytes:], nil
}

// stretch hashes a seed again and again, each time with the suffix.
func stretch(seed, suffix []byte, iterations int) []byte {
	for range max(iterations, 1) {
		sum := md5.Sum(slices.Concat(seed, suffix))
		seed = sum[:]
	}
	return seed
}
