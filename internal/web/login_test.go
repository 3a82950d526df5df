package web_test

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/hook"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/token"
	"github.com/godwit-mq/godwit/internal/security/token/tokentest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// visitor is a browser on the console's own pages. It follows no redirect.
type visitor struct {
	*servertest.Server
	cookies map[string]string
}

func visit(s *servertest.Server) *visitor { return &visitor{s, map[string]string{}} }

// expect makes a request whose answer must have a text in its body, or as its Location.
func (v *visitor) expect(status int, request, form, text string) servertest.Answer {
	v.Helper()
	header := "Cookie:"
	for name, value := range v.cookies {
		header += name + "=" + value + ";"
	}
	answer := v.Do(status, request, form, servertest.AsNobody, header, "User-Agent:Mozilla/5.0", "Sec-Fetch-Site:same-origin",
		"Content-Type:application/x-www-form-urlencoded")
	for _, line := range answer.Header.Values("Set-Cookie") {
		cookie := testkit.Must(http.ParseSetCookie(line))
		v.cookies[cookie.Name] = cookie.Value
	}
	if location := answer.Header.Get("Location"); text != "" && location != text && (location != "" || !strings.Contains(answer.Body, text)) {
		v.Fatalf("%s got %q %s, and not %q", request, location, answer.Body, text)
	}
	return answer
}

func (v *visitor) logIn(user string) {
	v.Helper()
	v.expect(http.StatusSeeOther, "POST /admin/login", "username="+user+"&password="+servertest.Password, "./")
}

func TestABrowserLogsInChangesItsUserAndLogsOut(t *testing.T) {
	v := visit(startTeams(t))
	v.expect(http.StatusSeeOther, "GET /", "", "./admin/")
	v.expect(http.StatusSeeOther, "GET /admin/", "", "login")
	v.expect(http.StatusSeeOther, "GET /admin/messages"+named, "", "login?next=messages%3Fname%3Dteam.orders")
	v.expect(http.StatusForbidden, "POST /admin/login", "username=<b>&password=wrong", `value="&lt;b&gt;"`)
	v.expect(http.StatusForbidden, "POST /admin/login", "username=admin&password=admin", "a password that ActiveMQ comes with")
	v.expect(http.StatusForbidden, "POST /admin/login", "username=&password=", "wrong or missing")
	for next, want := range map[string]string{"messages?name=a b": "messages?name=a+b", "//other.example": "./", "do?action=purge": "./"} {
		v.expect(http.StatusSeeOther, "POST /admin/login?next="+url.QueryEscape(next), "username=reader&password=sesame", want)
	}
	v.expect(http.StatusOK, "GET /admin/messages"+named, "", secret)
	earlier := visit(v.Server)
	for name, value := range v.cookies {
		earlier.cookies[name] = value
	}
	v.logIn("monitor")
	v.expect(http.StatusForbidden, "GET /admin/messages"+named, "", "Logged in as monitor")
	earlier.expect(http.StatusSeeOther, "GET /admin/", "", "login?after=ended")
	for name, value := range v.cookies {
		earlier.cookies[name] = value
	}
	v.expect(http.StatusSeeOther, "POST /admin/logout", "", "login?after=logout")
	earlier.expect(http.StatusSeeOther, "GET /admin/", "", "login?after=ended")
	earlier.expect(http.StatusUnauthorized, "GET /api/v1/overview", "", "wrong or missing")
}

func TestAReloadAppliesToSessionsAndEndsARemovedUsers(t *testing.T) {
	var options server.Options
	s := startTeams(t, func(o *server.Options) { options = *o })
	stays, demoted, removed := visit(s), visit(s), visit(s)
	stays.logIn("admin")
	demoted.logIn("support")
	removed.logIn("writer")
	demoted.expect(http.StatusOK, "GET /admin/messages"+named, "", secret)
	before := options
	options.Broker.Security.Authenticator, options.HTTP.Roles.Viewers = usersNamed("support", "reader"), nil
	s.Must(s.Reload(options))
	stays.expect(http.StatusOK, "GET /admin/", "", "Logged in as admin")
	demoted.expect(http.StatusForbidden, "GET /admin/messages"+named, "", "may not see")
	removed.expect(http.StatusSeeOther, "GET /admin/", "", "login?after=ended")
	s.Must(s.Reload(before))
	removed.expect(http.StatusSeeOther, "GET /admin/", "", "login?after=ended")
}

func startWithIssuer(t *testing.T, hooks *hook.Hooks) (*servertest.Server, *tokentest.Issuer) {
	issuer := tokentest.Start(t)
	return startTeams(t, func(o *server.Options) {
		o.Issuer = testkit.Must(token.NewIssuer(token.Options{URL: issuer.URL, Audiences: []string{tokentest.Audience}, ClientID: "console"}))
		o.Broker.Security.Authenticator = token.Logins{Issuer: o.Issuer, Others: o.Broker.Security.Authenticator}
		testkit.NoError(t, hooks.Install(&o.Broker))
	}), issuer
}

func TestABearerTokenHasTheRightsAndRolesOfItsGroups(t *testing.T) {
	s, issuer := startWithIssuer(t, nil)
	bearer := func(claims map[string]any) string { return "Authorization:Bearer " + issuer.Sign(claims) }
	s.Do(http.StatusOK, "POST /api/message/team/orders?type=queue", "text", bearer(map[string]any{"sub": "ann", "groups": []string{"writer"}}))
	s.Get("/api/v1/backup", bearer(map[string]any{"sub": "ann", "groups": []string{"ops"}}))
	namesake := bearer(map[string]any{"sub": "admin"})
	s.Do(http.StatusForbidden, "GET /api/v1/backup", "", namesake)
	if !parse[admin.Overview](t, s.Get("/api/v1/overview", namesake)).Partial {
		t.Error("a name gave a role")
	}
	for _, refused := range []string{
		bearer(map[string]any{"sub": "ann", "aud": "another"}), bearer(map[string]any{"sub": "ann", "exp": time.Now().Add(-time.Hour).Unix()}),
		"Authorization:Bearer " + servertest.Password,
	} {
		s.Do(http.StatusUnauthorized, "GET /metrics", "", refused)
	}
}

func TestSingleSignOnNeedsItsOwnStateVerifierAndNonce(t *testing.T) {
	s, issuer := startWithIssuer(t, nil)
	var asked atomic.Pointer[url.Values]
	// The code is the nonce of the token that it is worth.
	issuer.Mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		sum := sha256.Sum256([]byte(r.FormValue("code_verifier")))
		if base64.RawURLEncoding.EncodeToString(sum[:]) != asked.Load().Get("code_challenge") {
			http.Error(w, "wrong verifier", http.StatusBadRequest)
			return
		}
		id := issuer.Sign(map[string]any{"sub": "ann", "aud": "console", "nonce": r.FormValue("code"), "groups": []string{"reader"}})
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "opaque", "id_token": id})
	})
	start := func(v *visitor) (callback, nonce string) {
		location := v.expect(http.StatusSeeOther, "GET /admin/sign-on?next=jobs", "", "").Header.Get("Location")
		query := testkit.Must(url.Parse(location)).Query()
		asked.Store(&query)
		return "GET /admin/callback?state=" + query.Get("state") + "&code=", query.Get("nonce")
	}
	v, other := visit(s), visit(s)
	v.expect(http.StatusOK, "GET /admin/login", "", "single sign-on")

	callback, nonce := start(v)
	other.expect(http.StatusForbidden, callback+nonce, "", "not started in this browser")
	start(other)
	other.expect(http.StatusForbidden, callback+nonce, "", "not started in this browser")
	v.expect(http.StatusForbidden, callback+nonce, "", "sign-on has failed") // The issuer has the other's challenge.
	callback, _ = start(v)
	v.expect(http.StatusForbidden, callback+nonce, "", "sign-on has failed")

	callback, nonce = start(v)
	v.expect(http.StatusSeeOther, callback+nonce, "", "jobs")
	v.expect(http.StatusForbidden, callback+nonce, "", "not started in this browser")
	issuer.Down.Store(true)
	v.expect(http.StatusOK, "GET /admin/jobs", "", secret)
}

func TestTheHooksJudgePasswordsTokensAndSingleSignOnsAlike(t *testing.T) {
	s, issuer := startWithIssuer(t, hook.New(hook.Functions{
		Login: func(_ context.Context, given security.Credentials) (*security.Principal, error) {
			if given.Password != "key" {
				return nil, hook.ErrUnknownUser
			}
			return &security.Principal{Name: given.User}, nil
		},
		Authorize: func(_ context.Context, user *security.Principal) (*security.Rights, error) {
			if user.Name == "banned" {
				return nil, errors.New("the user is banned")
			}
			rights := new(security.Rights)
			rights.Add(destination.Parse(orders, destination.Queue), security.Grant{security.Read: {Users: []string{user.Name}}})
			return rights, nil
		},
	}))
	// The code is the user and the nonce.
	issuer.Mux.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		user, nonce, _ := strings.Cut(r.FormValue("code"), ".")
		id := issuer.Sign(map[string]any{"sub": user, "aud": "console", "nonce": nonce})
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]string{"access_token": "opaque", "id_token": id})
	})
	for user, want := range map[string]struct{ tool, signOn, page int }{
		"ann":    {http.StatusOK, http.StatusSeeOther, http.StatusOK},
		"banned": {http.StatusUnauthorized, http.StatusForbidden, http.StatusSeeOther},
	} {
		for _, login := range []string{"Basic " + base64.StdEncoding.EncodeToString([]byte(user+":key")), "Bearer " + issuer.Sign(map[string]any{"sub": user})} {
			s.Do(want.tool, "GET /api/v1/messages?destination="+orders, "", "Authorization:"+login)
		}
		v := visit(s)
		asked := testkit.Must(url.Parse(v.expect(http.StatusSeeOther, "GET /admin/sign-on", "", "").Header.Get("Location"))).Query()
		v.expect(want.signOn, "GET /admin/callback?state="+asked.Get("state")+"&code="+user+"."+asked.Get("nonce"), "", "")
		v.expect(want.page, "GET /admin/messages"+named, "", "")
	}
}
