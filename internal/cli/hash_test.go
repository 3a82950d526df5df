package cli

import (
	"strings"
	"testing"

	"golang.org/x/crypto/bcrypt"
)

func TestHashPasswordHashesTheFirstLine(t *testing.T) {
	for input, accepted := range map[string]bool{"my secret\r\nmore\n": true, "my secret": true, "\n": false, strings.Repeat("x", 73): false} {
		var output strings.Builder
		root := rootCommand()
		root.SetIn(strings.NewReader(input))
		root.SetOut(&output)
		root.SetErr(&output)
		root.SetArgs([]string{"hash-password", "--cost", "4"})
		err := root.ExecuteContext(t.Context())
		matches := bcrypt.CompareHashAndPassword([]byte(strings.TrimSpace(output.String())), []byte("my secret")) == nil
		if (err == nil) != accepted || matches != accepted {
			t.Errorf("%q: %v, %s", input, err, &output)
		}
	}
	if output, err := execute(t, "hash-password", "my secret"); err == nil || strings.Contains(output, "my secret") {
		t.Errorf("a password as an argument: %v, %s", err, output)
	}
}
