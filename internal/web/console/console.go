// Package console is the web console: pages that are rendered on the server, from what package admin reports.
//
// A page's address holds all its state, with names in the query, where any bytes survive. Pages link to each other by
// relative addresses, so a proxy may serve them under any prefix. Each works without a script; the one script fetches a
// live page again and changes what differs.
package console

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web/access"
)

// Prefix is the path under which the console is served.
const Prefix = "/admin/"

//go:embed pages static
var files embed.FS

// templates are parsed at the first visit, so that a broker which has none pays nothing.
var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Option("missingkey=error").Funcs(functions()).ParseFS(files, "pages/*.html"))
})

// Options are what the port gives a console.
type Options struct {
	// Go runs long work on another goroutine.
	Go func(func(context.Context))
	// Explain returns the status and the text for an error of package admin.
	Explain func(error) (status int, text string)
	Logins  *access.Logins
	Log     *slog.Logger
	// DataDirectory, unless it is empty, gets a list of the tasks.
	DataDirectory string
}

// Console serves the paths under Prefix.
type Console struct {
	options Options
	tasks   tasks
	forms   forms
}

// New returns a console.
func New(options Options) *Console {
	c := &Console{options: options, tasks: tasks{background: options.Go, log: options.Log}}
	if options.DataDirectory != "" {
		c.tasks.file = filepath.Join(options.DataDirectory, taskFile)
		if err := c.tasks.load(); err != nil {
			options.Log.Warn("the console's earlier tasks cannot be read", "file", c.tasks.file, "error", err)
		}
	}
	return c
}

// Enter leads from the port's root to the console.
func Enter(w http.ResponseWriter) { redirect(w, "."+Prefix) }

// page is shown by the template of its name.
type page struct {
	// title is also the heading. section is the page in the menu that this one belongs to.
	title, section string
	// live is set if the browser should keep fetching it.
	live bool
	load func(*Console, *view) error
}

var pages = map[string]page{
	"overview":      {"Overview", "overview", true, (*Console).overview},
	"destinations":  {"Destinations", "destinations", true, (*Console).destinations},
	"destination":   {"", "destinations", true, (*Console).destination},
	"messages":      {"", "destinations", false, (*Console).messages},
	"message":       {"Message", "destinations", false, (*Console).message},
	"send":          {"Send a message", "destinations", false, (*Console).mayAct},
	"dead-letters":  {"Dead letters", "dead-letters", false, (*Console).deadLetters},
	"trace":         {"Trace", "trace", false, (*Console).trace},
	"replay":        {"Replay messages", "trace", false, (*Console).planReplay},
	"connections":   {"Connections", "connections", true, (*Console).connections},
	"connection":    {"", "connections", true, (*Console).connection},
	"consumers":     {"Consumers", "consumers", true, (*Console).consumers},
	"producers":     {"Producers", "producers", true, (*Console).producers},
	"subscriptions": {"Durable subscriptions", "subscriptions", true, (*Console).subscriptions},
	"network":       {"Network", "network", true, (*Console).network},
	"jobs":          {"Scheduled jobs", "jobs", false, (*Console).jobs},
	"transactions":  {"Prepared transactions", "transactions", true, (*Console).transactions},
	"disk":          {"Disk", "disk", false, (*Console).disk},
	"shares":        {"Shares", "shares", false, (*Console).shares},
	"tasks":         {"Tasks", "tasks", true, (*Console).listTasks},
	"confirm":       {"", "", false, (*Console).confirm},
}

// Routes lists the pages, the other paths under Prefix, and the actions as "do?action=NAME".
func Routes() []string {
	routes := slices.AppendSeq([]string{"body", "do?action=stop"}, maps.Keys(pages))
	for name := range actions {
		routes = append(routes, "do?action="+name)
	}
	return routes
}

// Serve answers a request with what its caller may see and do.
func (c *Console) Serve(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
	v := newView(r, a)
	var err error
	switch _, isPage := pages[v.Page]; {
	case r.Method == http.MethodPost && (isPage || v.Page == "do"):
		err = c.post(w, v)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		err = refusal{http.StatusMethodNotAllowed, "this address can only be read"}
	case isPage:
		err = c.show(w, v, http.StatusOK)
	case v.Page == "body":
		err = c.download(w, v)
	default:
		err = refusal{http.StatusNotFound, "the console has no such page"}
	}
	if err != nil {
		status, text := c.explain(err)
		v.Page, v.Title, v.Live, v.Problem = "error", http.StatusText(status), false, text
		c.render(w, v, status)
	}
}

// post takes a form. One that changes nothing, such as a filter, leads to its page with its fields in the address.
// Hidden fields would do that without the detour, but browsers change their line ends and other bytes.
func (c *Console) post(w http.ResponseWriter, v *view) error {
	if err := v.request.ParseForm(); err != nil {
		return invalid("the form cannot be read: %v", err)
	}
	for name, values := range v.request.PostForm {
		v.query[name] = values
	}
	if v.Page == "do" {
		return c.act(w, v)
	}
	redirect(w, v.With())
	return nil
}

func (c *Console) show(w http.ResponseWriter, v *view, status int) error {
	p := pages[v.Page]
	v.Title, v.Section, v.Live = p.title, p.section, p.live
	err := p.load(c, v)
	if err == nil {
		c.render(w, v, status)
	}
	return err
}

func (c *Console) render(w http.ResponseWriter, v *view, status int) { c.write(w, v.Page, v, status) }

func (c *Console) write(w http.ResponseWriter, page string, data any, status int) {
	var text bytes.Buffer
	if err := templates().ExecuteTemplate(&text, page+".html", data); err != nil {
		c.options.Log.Error("a page of the console cannot be shown", "page", page, "error", err)
		http.Error(w, "this page cannot be shown; the broker's log says why", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = text.WriteTo(w) // A client that has gone cannot be told.
}

// redirect keeps the address relative, which http.Redirect would not.
func redirect(w http.ResponseWriter, address template.URL) {
	w.Header().Set("Location", string(address))
	w.WriteHeader(http.StatusSeeOther)
}

func (*Console) serveFile(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(r.URL.Path, Prefix)
	content, err := files.ReadFile(name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.8x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}

// refusal is an error of the console's own.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

func invalid(format string, arguments ...any) error {
	return refusal{http.StatusBadRequest, fmt.Sprintf(format, arguments...)}
}

func gone(text string) error { return refusal{http.StatusNotFound, text} }

func (c *Console) explain(err error) (status int, text string) {
	if own, ok := errors.AsType[refusal](err); ok {
		return own.status, own.text
	}
	return c.options.Explain(err)
}

// link returns the address of a page, with pairs of a parameter's name and its value. Empty values are left out.
// The page is never a client's text, and the rest is encoded, so the result is safe as a URL.
func link(page string, pairs ...any) template.URL { return linkWith(page, url.Values{}, pairs) }

func linkWith(page string, query url.Values, pairs []any) template.URL {
	for i := 0; i+1 < len(pairs); i += 2 {
		name := fmt.Sprint(pairs[i])
		if values, isList := pairs[i+1].([]string); isList {
			query[name] = values
		} else {
			query.Set(name, fmt.Sprint(pairs[i+1]))
		}
	}
	for name, values := range query {
		if len(values) == 0 || len(values) == 1 && values[0] == "" {
			delete(query, name)
		}
	}
	if page == "overview" {
		page = "./"
	}
	return template.URL(strings.TrimSuffix(page+"?"+query.Encode(), "?"))
}
