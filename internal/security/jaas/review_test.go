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
	for name, want := range map[string]string{"ann": "&{ann [kept]}", "bob": "&{bob [kept]}", "guest": "&{guest []}", "eve": "<nil>"} {
		if got := fmt.Sprint(security.Review(logins, &security.Principal{Name: name, Groups: []string{"kept", "lost"}})); got != want {
			t.Errorf("%s is now %s, and not %s", name, got, want)
		}
	}
}
