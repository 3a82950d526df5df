package jaas

import (
	"fmt"
	"testing"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestAReviewTakesAwayAndNeverGives(t *testing.T) {
	groups := map[string]string{"kept": "ann,bob", "gained": "ann,bob"}
	passwords := testkit.Must(Passwords(map[string]string{"ann": "secret"}, groups))
	certificates := testkit.Must(Certificates(map[string]string{"bob": "CN=bob"}, groups))
	logins := ByTransport{Passwords: Chain{{passwords, Sufficient}, {Guest{User: "guest", Group: "guests"}, Sufficient}}, Certificates: certificates}
	for name, want := range map[string]string{"ann": "ann[kept]", "bob": "bob[kept]", "guest": "guest[]", "eve": "gone"} {
		got := "gone"
		if now := security.Review(logins, &security.Principal{Name: name, Groups: []string{"kept", "lost"}}); now != nil {
			got = now.Name + fmt.Sprint(now.Groups)
		}
		if got != want {
			t.Errorf("%s is now %s, and not %s", name, got, want)
		}
	}
}

func TestAModuleThatCannotReviewVouchesOnlyForItsOwnUsers(t *testing.T) {
	listed := testkit.Must(Passwords(map[string]string{"ann": "secret"}, nil))
	ann := testkit.Must(Chain{{listed, Sufficient}, {away{}, Sufficient}}.Authenticate(security.Credentials{User: "ann", Password: "secret"}))
	later := Chain{{testkit.Must(Passwords(nil, nil)), Sufficient}, {away{}, Sufficient}}
	if later.Review(ann) != nil || later.Review(&security.Principal{Name: "bob"}) == nil {
		t.Error("a removed user stays, or one from the directory goes")
	}
}
