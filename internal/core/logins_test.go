package core

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jaas"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// usersOf gives each of the names the password "secret".
func usersOf(names string, groups map[string]string) security.Authenticator {
	passwords := map[string]string{}
	for name := range strings.FieldsSeq(names) {
		passwords[name] = "secret"
	}
	return testkit.Must(jaas.Passwords(passwords, groups))
}

func (r *rig) tryPassword(user, password string) (*client, error) {
	login := loginOf("ID:"+user, user)
	login.Credentials = security.Credentials{User: user, Password: password}
	return r.login(login)
}

func (r *rig) logInAll(names string) (all []*client) {
	for name := range strings.FieldsSeq(names) {
		all = append(all, testkit.Must(r.tryPassword(name, "secret")))
	}
	return all
}

func stillConnected(all []*client) string {
	synctest.Wait()
	var names []string
	for _, c := range all {
		select {
		case <-c.ended:
		default:
			names = append(names, c.User())
		}
	}
	return strings.Join(names, " ")
}

func TestAReloadEndsTheConnectionsOfUsersWhoAreRemovedOrLoseAGroup(t *testing.T) {
	scenario(t, func(r *rig) {
		r.settings.Security.Authenticator = usersOf("ann bob cy", map[string]string{"staff": "ann,cy"})
	}, func(t *testing.T, r *rig) {
		all := r.logInAll("ann bob cy")
		r.reload()
		same(t, "connected", stillConnected(all), "ann bob cy")
		r.settings.Security.Authenticator = usersOf("ann cy", map[string]string{"staff": "ann", "new": "ann"})
		r.reload()
		same(t, "connected", stillConnected(all), "ann")
	})
}

func TestAUserWhoIsRemovedWhileItsLoginWaitsStaysOut(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Security.Authenticator = usersOf("ann", nil) }, func(t *testing.T, r *rig) {
		for _, guess := range strings.Fields("a b c d e f") {
			_, err := r.tryPassword("ann", guess)
			testkit.ErrorIs(t, err, security.ErrDenied)
		}
		outcome := make(chan error)
		go func() {
			_, err := r.tryPassword("ann", "secret")
			outcome <- err
		}()
		synctest.Wait()
		r.settings.Security.Authenticator = usersOf("bob", nil)
		r.reload()
		testkit.ErrorIs(t, <-outcome, security.ErrDenied)
	})
}

func TestAUserWhoLeavesAWatchedFileIsDisconnectedWithoutAReload(t *testing.T) {
	path := filepath.Join(t.TempDir(), "users")
	write := func(names string) { must(t, os.WriteFile(path, []byte(names), 0o600)) }
	write("ann bob")
	module := &jaas.Reloading{Files: []string{path}, Load: func() (security.Authenticator, error) {
		names, err := os.ReadFile(path)
		return usersOf(string(names), nil), err
	}}
	scenario(t, func(r *rig) {
		r.settings.Security = policy.Security{Authenticator: module, Watched: []security.Watched{module}}
	}, func(t *testing.T, r *rig) {
		all := r.logInAll("ann bob")
		time.Sleep(3500 * time.Millisecond)
		write("") // An editor has truncated it.
		time.Sleep(time.Second)
		write("ann")
		time.Sleep(2 * time.Second)
		same(t, "connected", stillConnected(all), "ann")
	})
}

// hourly gives each user a token for as many hours as its name has letters.
type hourly struct{}

func (hourly) Authenticate(given security.Credentials) (*security.Principal, error) {
	return &security.Principal{Name: given.User, Issuer: "issuer", Expires: time.Now().Add(time.Duration(len(given.User)) * time.Hour)}, nil
}

func (hourly) Review(earlier *security.Principal) *security.Principal { return earlier }

func TestAConnectionEndsWhenItsTokenDoes(t *testing.T) {
	scenario(t, func(r *rig) { r.settings.Security.Authenticator = hourly{} }, func(t *testing.T, r *rig) {
		all := r.logInAll("a bb")
		time.Sleep(time.Hour - time.Second)
		same(t, "connected", stillConnected(all), "a bb")
		time.Sleep(time.Second)
		same(t, "connected", stillConnected(all), "bb")
	})
}
