package console

import (
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"

	"github.com/godwit-mq/godwit/internal/web/access"
)

// maxLoginBytes has room for a token as the password.
const maxLoginBytes = 64 << 10

const staticPattern = "GET " + Prefix + "static/"

// Public has the handlers that need no login, by their patterns. None of them is told anything about the broker.
var Public = map[string]func(*Console, http.ResponseWriter, *http.Request){
	staticPattern:                (*Console).serveFile,
	"GET " + Prefix + "login":    (*Console).askForLogin,
	"POST " + Prefix + "login":   (*Console).logIn,
	"POST " + Prefix + "logout":  (*Console).logOut,
	"GET " + Prefix + "sign-on":  (*Console).startSignOn,
	"GET " + access.CallbackPath: (*Console).finishSignOn,
}

// IsPublic reports whether a request is for one of Public.
func IsPublic(r *http.Request) bool {
	request := r.Method + " " + r.URL.EscapedPath()
	return Public[request] != nil || strings.HasPrefix(request, staticPattern)
}

// IsVisit reports whether a request is a browser's for the console, and so should get the login form and no challenge.
func IsVisit(r *http.Request) bool {
	page, inConsole := strings.CutPrefix(r.URL.Path, Prefix)
	isPage := r.URL.Path == "/" || r.URL.Path+"/" == Prefix || inConsole && !strings.Contains(page, "/")
	return isPage && (access.IsBrowser(r) || strings.HasPrefix(r.Header.Get("Accept"), "text/html,application/xhtml"))
}

// loginForm is what the login page is given.
type loginForm struct {
	// Next is the page that the user was on the way to.
	Next            string
	User            string
	Notice, Problem string
	SingleSignOn    bool
}

var loginNotices = map[string]string{"logout": "You have logged out.", "ended": "Your session has ended."}

// SendToLogin answers a visit that has no valid login.
func SendToLogin(w http.ResponseWriter, r *http.Request) {
	page, inConsole := strings.CutPrefix(r.URL.Path, Prefix)
	if !inConsole {
		Enter(w) // It may have a session, whose cookie it sends only there.
		return
	}
	var next, after string
	if r.Method == http.MethodGet {
		next = strings.TrimSuffix(page+"?"+r.URL.RawQuery, "?")
	}
	if access.HasSession(r) {
		after = "ended"
	}
	redirect(w, link("login", "next", next, "after", after))
}

// pageAt returns the address that next names, if that is a page of the console. A link cannot make a login lead elsewhere.
func pageAt(next string) template.URL {
	page, encoded, _ := strings.Cut(next, "?")
	if _, known := pages[page]; !known {
		return link("overview")
	}
	query, _ := url.ParseQuery(encoded) // What cannot be read is left out.
	return linkWith(page, query, nil)
}

// showLogin shows the form, with the reason for a refusal unless that is nil.
func (c *Console) showLogin(w http.ResponseWriter, form loginForm, refused error) {
	status := http.StatusOK
	if errors.Is(refused, access.ErrLogin) {
		// 401 is for HTTP's own challenges, which a browser answers with a dialogue.
		status, form.Problem = http.StatusForbidden, refused.Error()
	} else if refused != nil {
		status, form.Problem = c.explain(refused)
	}
	form.SingleSignOn = c.options.Logins.OffersSingleSignOn()
	c.write(w, "login", form, status)
}

func (c *Console) askForLogin(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	c.showLogin(w, loginForm{Next: query.Get("next"), Notice: loginNotices[query.Get("after")]}, nil)
}

func (c *Console) logIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxLoginBytes)
	if err := r.ParseForm(); err != nil {
		c.showLogin(w, loginForm{}, invalid("the form cannot be read"))
		return
	}
	form := loginForm{Next: r.Form.Get("next"), User: strings.TrimSpace(r.PostForm.Get("username"))}
	if err := c.options.Logins.LogIn(w, r, form.User, r.PostForm.Get("password")); err != nil {
		c.showLogin(w, form, err)
		return
	}
	redirect(w, pageAt(form.Next))
}

func (c *Console) logOut(w http.ResponseWriter, r *http.Request) {
	if err := c.options.Logins.LogOut(w, r); err != nil {
		c.showLogin(w, loginForm{}, err)
		return
	}
	redirect(w, link("login", "after", "logout"))
}

func (c *Console) startSignOn(w http.ResponseWriter, r *http.Request) {
	next := r.URL.Query().Get("next")
	issuer, err := c.options.Logins.StartSignOn(w, r, next)
	if err != nil {
		c.showLogin(w, loginForm{Next: next}, err)
		return
	}
	redirect(w, template.URL(issuer))
}

func (c *Console) finishSignOn(w http.ResponseWriter, r *http.Request) {
	next, err := c.options.Logins.FinishSignOn(w, r)
	if err != nil {
		c.showLogin(w, loginForm{Next: next}, err)
		return
	}
	redirect(w, pageAt(next))
}
