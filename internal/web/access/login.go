// Package access finds out who makes a request on the HTTP port. Package admin decides what they may do.
//
// A tool shows a password or a token with each request. A browser shows them once, or comes back from an OpenID Connect
// issuer, and then has a session. Either way the caller is worked out anew for each request, so that one who has been
// removed, or has lost a group, is treated so at once.
package access

import (
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/security/jetty"
	"github.com/godwit-mq/godwit/internal/security/login"
	"github.com/godwit-mq/godwit/internal/security/token"
)

// ErrLogin is the cause of each refused login. While one cannot be checked, the error is security.ErrUnavailable.
// The texts of this package's errors are fit for the client.
var ErrLogin = errors.New("the login is refused")

type refusal string

func (r refusal) Error() string { return string(r) }
func (refusal) Unwrap() error   { return ErrLogin }

const (
	errWrong     refusal = "the user name or password is wrong or missing"
	errOtherSite refusal = "a browser may log in and out only from the broker's own pages"
)

// Logins is safe for concurrent use.
type Logins struct {
	checker  *login.Checker
	audit    *audit.Log
	policy   atomic.Pointer[Policy]
	sessions sessions
}

// NewLogins returns the logins of a port. The checker slows those who guess, and records each attempt.
func NewLogins(policy Policy, checker *login.Checker, log *audit.Log) *Logins {
	l := &Logins{checker: checker, audit: log}
	l.Reload(policy)
	return l
}

// Reload applies to all further requests, those of existing sessions too.
func (l *Logins) Reload(policy Policy) { l.policy.Store(&policy) }

// Client returns the address that a request is from, which only a listed proxy can choose.
func (l *Logins) Client(r *http.Request) string { return l.policy.Load().Proxies.Client(r) }

// Challenges are the values of WWW-Authenticate.
func (l *Logins) Challenges() []string {
	challenges := []string{`Basic realm="Godwit", charset="UTF-8"`}
	if l.policy.Load().Issuer != nil {
		challenges = append(challenges, `Bearer realm="Godwit"`)
	}
	return challenges
}

// Check returns who has made a request, by its session or else its Authorization. It may hold a guesser back.
func (l *Logins) Check(r *http.Request) (admin.Caller, error) {
	caller, err := l.resume(r)
	if given, found := credentialsOf(r); found && errors.Is(err, ErrLogin) {
		caller, err = l.attempt(r, given, l.policy.Load().identify)
	}
	if err != nil {
		return admin.Caller{}, err
	}
	caller.Address, caller.Unintended = r.RemoteAddr, !IsIntended(r)
	return caller, nil
}

// credentialsOf never sets TLS, which would have jaasDualAuthenticationPlugin look for a certificate. The port asks for none.
func credentialsOf(r *http.Request) (_ security.Credentials, found bool) {
	scheme, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if bearer = strings.TrimSpace(bearer); strings.EqualFold(scheme, "Bearer") {
		return security.Credentials{Password: bearer}, token.IsToken(bearer)
	}
	user, password, found := r.BasicAuth()
	return security.Credentials{User: user, Password: password}, found
}

// identifier lets the checker ask a function, and keeps the whole of its answer.
type identifier struct {
	identify func(security.Credentials) (admin.Caller, error)
	caller   admin.Caller
}

func (i *identifier) Authenticate(given security.Credentials) (_ *security.Principal, err error) {
	if i.caller, err = i.identify(given); err != nil || i.caller.Principal != nil {
		return i.caller.Principal, err
	}
	return &security.Principal{Name: i.caller.Name}, nil
}

// attempt has the checker record why a login has failed, and tells the client only what it may know.
func (l *Logins) attempt(r *http.Request, given security.Credentials, identify func(security.Credentials) (admin.Caller, error)) (admin.Caller, error) {
	by := identifier{identify: identify}
	_, err := l.checker.Check(&by, login.Attempt{Credentials: given, From: r.RemoteAddr, Done: r.Context().Done()})
	switch {
	case err == nil:
		return by.caller, nil
	case errors.Is(err, security.ErrUnavailable):
		return admin.Caller{}, security.ErrUnavailable
	case errors.Is(err, jetty.ErrStock):
		return admin.Caller{}, refusal(jetty.ErrStock.Error())
	case errors.Is(err, security.ErrToken):
		return admin.Caller{}, refusal("the token is wrong or has expired; the broker's log says why")
	}
	return admin.Caller{}, errWrong
}

// LogIn checks a form's name and password, and starts a session in place of any that the browser has.
func (l *Logins) LogIn(w http.ResponseWriter, r *http.Request, user, password string) error {
	if !IsIntended(r) {
		l.audit.Record(audit.Event{Action: audit.Login, User: user, From: r.RemoteAddr, Err: errors.Join(security.ErrDenied, errOtherSite)})
		return errOtherSite
	}
	given := security.Credentials{User: user, Password: password}
	caller, err := l.attempt(r, given, l.policy.Load().identify)
	if err == nil {
		l.begin(w, r, caller, proof{Credentials: given})
	}
	return err
}

// LogOut ends the browser's session, if it has one.
func (l *Logins) LogOut(w http.ResponseWriter, r *http.Request) error {
	if !IsIntended(r) {
		return errOtherSite
	}
	l.end(r, "the user has logged out")
	setCookie(w, r, sessionCookie, "", -1)
	return nil
}

func (l *Logins) begin(w http.ResponseWriter, r *http.Request, caller admin.Caller, shown proof) {
	l.end(r, "the browser has logged in again")
	setCookie(w, r, sessionCookie, l.sessions.add(caller, shown), 0)
}

func (l *Logins) end(r *http.Request, cause string) {
	if name, found := l.sessions.remove(cookie(r, sessionCookie)); found {
		l.audit.Record(audit.Event{Action: "logout", User: name, From: r.RemoteAddr, Routine: true}, "cause", cause)
	}
}

// resume returns whom a request's session stands for now, and ends the session if that is nobody.
func (l *Logins) resume(r *http.Request) (admin.Caller, error) {
	shown, found := l.sessions.use(cookie(r, sessionCookie))
	if !found {
		return admin.Caller{}, errWrong
	}
	caller, err := l.policy.Load().review(shown)
	switch {
	case errors.Is(err, security.ErrUnavailable):
		return admin.Caller{}, security.ErrUnavailable
	case err != nil:
		l.end(r, "its login is no longer valid")
		return admin.Caller{}, errWrong
	}
	return caller, nil
}

// review asks about a password again, as nothing else shows that it has been changed, or that LDAP has lost its user.
func (p *Policy) review(shown proof) (admin.Caller, error) {
	if shown.Principal == nil {
		return p.identify(shown.Credentials)
	}
	if p.offersSingleSignOn() {
		if now := security.Review(p.Broker, shown.Principal); now != nil {
			return p.callerOf(now), nil
		}
	}
	return admin.Caller{}, errUnknown
}
