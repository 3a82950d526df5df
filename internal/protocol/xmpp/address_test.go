package xmpp

import (
	"testing"

	"mellium.im/xmpp/jid"
)

// FuzzNames checks that a name survives what another library does to an address.
func FuzzNames(f *testing.F) {
	for _, name := range []string{"Orders.EU", `^a\3e`, "ID:a/b@c 'É'", "prices.>", `\`, "^"} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		unescape(name)
		if local := escape(name); local != "" && len(local) <= maxPartBytes {
			if parsed, err := jid.Parse(local + "@localhost"); err != nil || unescape(parsed.Localpart()) != name {
				t.Errorf("%q became %q, %v", name, parsed, err)
			}
		}
	})
}
