package rc2

import (
	"bytes"
	"encoding/hex"
	"testing"

	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestTheVectorsOfTheRFCHoldBothWays(t *testing.T) {
	decode := func(text string) []byte { return testkit.Must(hex.DecodeString(text)) }
	for _, v := range []struct{ key, plain, encrypted string }{
		{"ffffffffffffffff", "ffffffffffffffff", "278b27e42e2f0d49"},
		{"3000000000000000", "1000000000000001", "30649edf9be7d2c2"},
		{"88bca90e90875a7f0f79c384627bafb2", "0000000000000000", "2269552ab0f85ca6"},
	} {
		block, data := testkit.Must(NewCipher(decode(v.key))), decode(v.plain)
		block.Encrypt(data, data)
		if !bytes.Equal(data, decode(v.encrypted)) {
			t.Errorf("%s encrypts to %x", v.key, data)
		}
		block.Decrypt(data, data)
		if !bytes.Equal(data, decode(v.plain)) {
			t.Errorf("%s decrypts to %x", v.key, data)
		}
	}
}
