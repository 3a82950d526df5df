package access

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jaas"
	"github.com/godwit-mq/godwit/internal/security/jetty"
	"github.com/godwit-mq/godwit/internal/security/login"
	"github.com/godwit-mq/godwit/internal/security/proxy"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func testPolicy() Policy {
	realm, _ := jetty.NewRealm(map[string]string{"jo": "realm, web", "both": "same, web", "idle": "realm", "admin": "admin, web"})
	users := testkit.Must(jaas.Passwords(map[string]string{"app": "broker", "both": "same", "system": "manager"}, map[string]string{"graphs": "app"}))
	return Policy{
		Own: []Login{
			{"admin", "generated", admin.Administrator}, {"viewer", "looks", admin.Viewer}, {"ops", "secret", admin.Administrator},
			{"admin", "chosen", admin.Administrator}, {"viewer", "looks", admin.Administrator}, {"open", "", admin.Administrator},
		},
		Realm:  Realm{Users: realm, Roles: Roles{Viewers: []string{"web"}}},
		Broker: jaas.Chain{{Authenticator: users, Flag: jaas.Sufficient}, {Authenticator: jaas.Guest{User: "guest", Group: "graphs"}, Flag: jaas.Sufficient}},
		Roles:  Roles{Monitors: []string{"graphs"}},
	}
}

func newLogins(policy Policy) *Logins { return NewLogins(policy, login.NewChecker(nil), nil) }

func basic(user, password string) *http.Request {
	r := request("")
	r.SetBasicAuth(user, password)
	return r
}

func TestEachKindOfUserHasItsRoleAndNoGuestOrStockPasswordGetsIn(t *testing.T) {
	const refused = "refused"
	for given, want := range map[[2]string]string{
		{"admin", "generated"}: "administrator", {"admin", "chosen"}: "administrator", {"ops", "secret"}: "administrator", {"viewer", "looks"}: "viewer",
		{"jo", "realm"}: "viewer", {"app", "broker"}: "monitor with rights", {"both", "same"}: "viewer with rights",
		{"ops", "generated"}: refused, {"open", ""}: refused, {"idle", "realm"}: refused, {"app", "wrong"}: refused, {"", ""}: refused,
		{"admin", "admin"}: refused, {"system", "manager"}: refused,
	} {
		caller, err := newLogins(testPolicy()).Check(basic(given[0], given[1]))
		got := caller.Role.String()
		if caller.Principal != nil {
			got += " with rights"
		}
		if errors.Is(err, ErrLogin) {
			got = refused
		}
		if got != want {
			t.Errorf("%s is %s: %v", given, got, err)
		}
	}
}

func TestGuessesAreSlowedAndLockNoRightPasswordOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins, start := newLogins(testPolicy()), time.Now()
		const guesses = 30
		for i := range guesses {
			if _, err := logins.Check(basic("admin", fmt.Sprint(i))); !errors.Is(err, ErrLogin) {
				t.Fatal(err)
			}
		}
		guessed := time.Now()
		_, err := logins.Check(basic("admin", "generated"))
		if err != nil || time.Since(guessed) > login.MaxWait || guessed.Sub(start) < guesses*time.Second {
			t.Errorf("the guesses took %s, and the right password %s: %v", guessed.Sub(start), time.Since(guessed), err)
		}
	})
}

func TestOnlyAListedProxyNamesTheClient(t *testing.T) {
	r := request("X-Forwarded-For: 198.51.100.7")
	for list, want := range map[string]string{"192.0.2.0/24": "198.51.100.7:0", "10.0.0.1": r.RemoteAddr} {
		if got := newLogins(Policy{Proxies: testkit.Must(proxy.Parse(list))}).Client(r); got != want {
			t.Errorf("with %s the client is %s", list, got)
		}
	}
}

// logIn returns what tells whether the new session still counts.
func logIn(t *testing.T, logins *Logins, user, password string) func() bool {
	w := httptest.NewRecorder()
	testkit.NoError(t, logins.LogIn(w, request(""), user, password))
	cookie := testkit.Must(http.ParseSetCookie(w.Header().Get("Set-Cookie")))
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %s", cookie)
	}
	return func() bool {
		r := request("")
		r.AddCookie(cookie)
		_, err := logins.Check(r)
		return err == nil
	}
}

func TestASessionEndsWhenItIsIdleOrOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins, start := newLogins(testPolicy()), time.Now()
		idle, busy := logIn(t, logins, "jo", "realm"), logIn(t, logins, "jo", "realm")
		for time.Since(start) < 2*ageLimit && busy() {
			time.Sleep(idleLimit / 2)
			if time.Since(start) == idleLimit && idle() {
				t.Error("an idle session goes on")
			}
		}
		if time.Since(start) != ageLimit {
			t.Errorf("a busy session lasted %s", time.Since(start))
		}
	})
}

func TestAUsersSessionsAreBoundedAndPushOutNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logins := newLogins(testPolicy())
		others, first := logIn(t, logins, "app", "broker"), logIn(t, logins, "jo", "realm")
		for range sessionsPerUser {
			time.Sleep(time.Second)
			logIn(t, logins, "jo", "realm")
		}
		if first() || !others() || len(logins.sessions.all) != sessionsPerUser+1 {
			t.Errorf("%d sessions are kept", len(logins.sessions.all))
		}
	})
}

// directory is like LDAP: it tells about a user only when it is given the password.
type directory struct{ answer error }

func (d *directory) Authenticate(given security.Credentials) (*security.Principal, error) {
	if given.Password != "right" {
		return nil, security.ErrDenied
	}
	return &security.Principal{Name: given.User}, d.answer
}

func TestASessionOutlastsItsDirectorysAbsenceButNotItsUsersRemoval(t *testing.T) {
	users := new(directory)
	counts := logIn(t, newLogins(Policy{Broker: users}), "ann", "right")
	for i, step := range []struct {
		answer error
		counts bool
	}{{nil, true}, {security.ErrUnavailable, false}, {nil, true}, {security.ErrDenied, false}, {nil, false}} {
		users.answer = step.answer
		if counts() != step.counts {
			t.Fatalf("at step %d the session counts: %t", i, !step.counts)
		}
	}
}
