package jasypt

import "testing"

const plain = "grüne Tür ${x}"

// vectors were made by Jasypt 1.9.3 with the password "master key", some with Bouncy Castle 1.78 as the provider.
var vectors = []struct {
	algorithm  string
	iterations int
	randomIV   bool
	value      string
}{
	{"PBEWithMD5AndDES", 1000, false, "ENC(dBT4u603ClwkCV1EjD11PXM+KNU07ZDz2/HFtqoQXZI=)"},
	{"PBEWithMD5AndDES", 1000, true, "ENC(09va8GoLO29TwvF3TiH9tPWEdP8/ENsO+rUj/5AJVscr34cyxbYaSg==)"},
	{"PBEWithMD5AndDES", 7, false, "ENC(uSffeiKqwpthAEgmJ4rNkNVE2QmnKDFptYF7A9Xvn4g=)"},
	{"PBEWithMD5AndTripleDES", 1000, false, "ENC(qOM5X2KdAMQEyMAb+CHVHIuveCWAV+lsKVroR1jzjwE=)"},
	{"PBEWITHHMACSHA1ANDAES_128", 1000, true, "ENC(3ZVeQ79o8BtdMC3EzavU8WOaNgjC4kPydMvQ35lTJKknmTzTvMGlr+bnz+p/hwi4+Af6XK19PQed8lfU5JP4TQ==)"},
	{"PBEWithHmacSHA224AndAES_256", 1000, true, "ENC(NsK479kSR2l1ZHc+1gFznb6YZWyFBnuuIz1REQn4e2HdbHyh9cx4rLXWCtyW8nkA3Yna/RH/P+ODwtHiT/FvfQ==)"},
	{"PBEWithHmacSHA256AndAES_256", 1000, true, "ENC(zLPSg6GpZ/K8+mgTByPwGWNiiyLLuluHv/PXpaa8arMFBVT/l6Y5stUKxyKFDunQXAQGiJB0z29LjmG/LNBhGg==)"},
	{"PBEWithHmacSHA384AndAES_128", 1000, true, "ENC(UniLIAnB3UgAwVbCpqyxRrZTiCKIOsYx/Tgf5UG/nmjQbDXHHSMOFzWbHhvg9/R8aeA4Ibm1W4Ct1zEL/Ej9mQ==)"},
	{"PBEWithSHA1AndDESede", 1000, false, "ENC(YH9IkQsffq79FwkyTWcKqmfHlefRLqkB0oKm9uvilhQ=)"},
	{"PBEWithSHA1AndDESede", 1000, true, "ENC(2vHBT1dLFxtNZxBAQaGt3ua6hUagnYGRCHt/xtxZB0pZMMAOJ3JkXg==)"},
	{"PBEWITHSHA256AND128BITAES-CBC-BC", 1000, false, "ENC(iT8hTHE5progQkAifasWb33svE7dLYNLaNt8bpazaVRbWClz74MuYXveGGSyOjAq)"},
	{"PBEWITHSHA256AND256BITAES-CBC-BC", 1000, false, "ENC(/i6zseOVtX6FLssm0fymB+LuOrks39kWuLpTXYI9BTR3vhv8+pSquR3ZOG2AYovD)"},
	{"PBEWITHSHA256AND256BITAES-CBC-BC", 1000, true, "ENC(G38kxYS7wEpOs+is0bJl2h/PUU8lT6JaljG1r/yCDrNyDWgcaboTF/JE6lvOiIzL6R1sztjadPYBCnwSn/Go9g==)"},
	{"PBEWITHSHAAND192BITAES-CBC-BC", 1000, false, "ENC(RJuuQt1ta7+6lhtiIvAexRx1eyTkCoyqZtaVQXMXouSQUf25Lxgf/EDLRuPn4eCp)"},
	{"PBEWITHSHAAND3-KEYTRIPLEDES-CBC", 1000, false, "ENC(R9DcukI5oY6JW9Ta0QA5pFCkm5FbUmWE/Q86ejdcba8=)"},
	{"PBEWithSHA1AndRC2_40", 1000, false, "ENC(iWFr+AluGUzPAcEM6+0keCN9utlF5JEe2elYvqRoALo=)"},
	{"PBEWithSHA1AndRC2_128", 1000, false, "ENC(MPFdzDTUAikUGMo6wJS4iskrBoYee3TBUYIqez3uTJQ=)"},
	{"PBEWithSHA1AndRC4_40", 1000, false, "ENC(6UFKDfJu9ZtVHmSWuHs495rJ9BvXJrpd)"},
	{"PBEWithSHA1AndRC4_128", 1000, false, "ENC(c5wVm0luFWtN5weZFfVQ6bUOlkSzln+f)"},
	{"PBEWITHSHAAND128BITRC2-CBC", 1000, false, "ENC(YxMTECOkLhWlrsd+x2GKb2RPgr7wCw9vYV96UeZh988=)"},
	{"PBEWITHSHAAND40BITRC4", 1000, false, "ENC(1zYnoBbQldFZg+Ws0KNjJZTm1P+K5U84)"},
	{"PBEWITHHMACSHA512ANDAES_256", 2000, true, "ENC(B0g0vUO9ZGcGl235dcFQmkLLE1CuHiX6ehaoC2irxihIZLLNUQqkI7ZWGmejHlhwk5m0yvbdi0gL6qvlL6PQ5w==)"},
}

func TestJasyptsValuesDecryptWithOnlyTheirPassword(t *testing.T) {
	for _, v := range vectors {
		key := Key{"master key", v.algorithm, v.iterations, v.randomIV, false}
		if got, err := key.Decrypt(" " + v.value + " "); got != plain || err != nil {
			t.Errorf("%s: %q, %v", v.algorithm, got, err)
		}
		key.Password = "another key"
		if got, err := key.Decrypt(v.value); err == nil {
			t.Errorf("%s: a wrong password gave %q", v.algorithm, got)
		}
	}
}

func TestValuesMayBeHexadecimal(t *testing.T) {
	key := Key{Password: "master key", Algorithm: DefaultAlgorithm, Iterations: DefaultIterations, Hexadecimal: true}
	if got, err := key.Decrypt("ENC(A7660E1D2A32A0F1BA525BEF5DFFBCBC70C5DA2E4401831EA57DE6B9448CE528)"); got != plain || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzDecrypt(f *testing.F) {
	for _, v := range vectors {
		f.Add(v.algorithm, v.randomIV, v.value)
	}
	f.Add(DefaultAlgorithm, false, "ENC()")
	f.Add("RC2", false, "plain")
	f.Fuzz(func(t *testing.T, algorithm string, randomIV bool, value string) {
		got, err := Key{"master key", algorithm, 1, randomIV, false}.Decrypt(value)
		if !IsEncrypted(value) && (got != value || err != nil) || err != nil && got != "" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}
