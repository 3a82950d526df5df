package console

import (
	"cmp"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// pageSize is how many rows a table has, and excerptSize how many where it is not the page's subject.
const (
	pageSize    = 50
	excerptSize = 8
)

// view is one request, and what its template is given.
type view struct {
	request *http.Request
	query   url.Values
	admin   *admin.Admin
	stuck   map[destination.Name]bool
	// outcome, unless it is empty, is the key in outcomes of the notice that replaces the action's own.
	outcome string

	Page, Title, Section string
	Live                 bool
	// Root leads from the request's path to the console's.
	Root   string
	Broker string
	Health admin.Health
	User   admin.Caller
	// Problem is shown in the place of what it has prevented, and Warning above the page's content.
	Problem, Warning string
	// Listing is the page's own table, if it has one that can be filtered and sorted.
	Listing *listing
	Data    map[string]any
}

func newView(r *http.Request, a *admin.Admin) *view {
	return &view{
		request: r, admin: a, query: r.URL.Query(), Page: cmp.Or(strings.TrimPrefix(r.URL.Path, Prefix), "overview"),
		Root:   strings.Repeat("../", max(strings.Count(r.URL.EscapedPath(), "/")-strings.Count(Prefix, "/"), 0)),
		Broker: a.Name(), Health: a.Health(), User: a.Caller(), Data: map[string]any{},
	}
}

// Get returns a parameter of the address, or a field of the form.
func (v *view) Get(name string) string { return v.query.Get(name) }

// Master is false on a standby.
func (v *view) Master() bool { return v.Health.Role == admin.RoleMaster }

// CanAct tells whether to show the controls that change something, and that the user may be able to use.
func (v *view) CanAct() bool { return v.Master() && (v.Administers() || v.User.Principal != nil) }

// Administers tells whether the user may change what belongs to no destination.
func (v *view) Administers() bool { return v.admin.Has(admin.Administrator) }

// Monitors tells whether the user sees the figures of the whole broker.
func (v *view) Monitors() bool { return v.admin.Has(admin.Monitor) }

var rights = map[string]admin.Right{"browse": admin.Browse, "consume": admin.Consume, "send": admin.Send, "manage": admin.Manage}

// May tells whether to show what needs a right on the page's destination. A subscription's topics are not known here.
func (v *view) May(right string) bool {
	needed, known := rights[right]
	return known && (v.admin.May(needed, v.named("name")) || v.Get("name") == "" && v.CanAct())
}

// IsStuck tells whether a row's destination is among those that the page has found to be.
func (v *view) IsStuck(name destination.Name) bool { return v.stuck[name] }

// noticeTime is how long a notice is shown. Its address may be loaded again much later, when it no longer holds.
const noticeTime = 15 * time.Second

// Notice says what the request before this one has done.
func (v *view) Notice() string {
	var notice string
	if v.isRecent("at") {
		notice = cmp.Or(outcomes[v.Get("done")], actions[v.Get("done")].notice)
	}
	if v.isRecent("again") {
		notice += " The form came twice, and has acted once."
	}
	return strings.TrimSpace(notice)
}

func (v *view) isRecent(parameter string) bool {
	at, _ := strconv.ParseInt(v.Get(parameter), 10, 64) // Anything else is long ago.
	return time.Since(time.Unix(at, 0)) <= noticeTime
}

// With returns this page's address with some parameters changed.
func (v *view) With(pairs ...any) template.URL { return v.As(v.Page, pairs...) }

// As is With for another page.
func (v *view) As(page string, pairs ...any) template.URL {
	return linkWith(page, maps.Clone(v.query), append([]any{"done", "", "at", "", "again", ""}, pairs...))
}

// Of returns the address of another page about the same destination or subscription.
func (v *view) Of(page string, pairs ...any) template.URL {
	return link(page, append([]any{"name", v.Get("name"), "client", v.Get("client"), "subscription", v.Get("subscription")}, pairs...)...)
}

// Within is Of, with the search and the place in its results.
func (v *view) Within(page string, pairs ...any) template.URL {
	search := []any{
		"selector", v.Get("selector"), "cause", v.Get("cause"), "origin", v.Get("origin"),
		"cursor", v.Get("cursor"), "back", v.query["back"], "page", v.Get("page"),
	}
	return v.Of(page, append(search, pairs...)...)
}

// named returns the destination in a parameter, which is zero if that is empty.
func (v *view) named(parameter string) destination.Name {
	if v.Get(parameter) == "" {
		return destination.Name{}
	}
	return destination.Parse(v.Get(parameter), destination.Queue)
}

// trim is named for a field that the user has typed in. It also puts the field right, for whatever reads it later.
func (v *view) trim(field string) (name destination.Name) {
	if strings.TrimSpace(v.Get(field)) != "" {
		name = v.admin.Trimmed(v.Get(field))
	}
	v.query.Set(field, name.String())
	return name
}

func (v *view) backlog() admin.Backlog {
	return admin.Backlog{Queue: v.named("name"), ClientID: v.Get("client"), Subscription: v.Get("subscription")}
}

// Subject names the destination or subscription that the page is about.
func (v *view) Subject() string {
	if v.Get("client") != "" {
		return v.Get("subscription") + " of " + v.Get("client")
	}
	return cmp.Or(v.named("name").Path, v.Get("subscription"))
}

// listing is the part of a table that is shown.
type listing struct {
	admin.Query
	Total int
}

// list loads the page's own table into its Data. If the rows asked for have gone, it shows the last that are left.
func list[T any](v *view, key string, q admin.Query, fetch func(admin.Query) (admin.List[T], error)) error {
	offset, _ := strconv.Atoi(v.Get("offset")) // Anything else is the start.
	q.Filter, q.Offset, q.Limit = strings.TrimSpace(v.Get("filter")), max(offset, 0), pageSize
	q.Destination, q.Connection = v.named("name"), v.Get("connection")
	q.Unhealthy = v.Get("unhealthy") != ""
	q.Sort, q.Descending = strings.CutPrefix(v.Get("sort"), "-")
	found, err := fetch(q)
	if err == nil && q.Offset > 0 && q.Offset >= found.Total {
		q.Offset = max(found.Total-1, 0) / pageSize * pageSize
		found, err = fetch(q)
	}
	v.Listing, v.Data[key] = &listing{q, found.Total}, found
	return err
}

func (l *listing) First() int    { return l.Offset + 1 }
func (l *listing) Last() int     { return min(l.Offset+pageSize, l.Total) }
func (l *listing) Previous() int { return max(l.Offset-pageSize, 0) }

// pageLink is a page's number, or a gap in the numbers if that is 0.
type pageLink struct {
	Number, Offset int
	Current        bool
}

// Pages lists the first page, the last, and those near the one that is shown.
func (l *listing) Pages() (links []pageLink) {
	const near = 2
	current, last := l.Offset/pageSize, (l.Total-1)/pageSize
	for n := 0; n <= last && last > 0; n++ {
		if n == 0 || n == last || max(n-current, current-n) <= near {
			links = append(links, pageLink{n + 1, n * pageSize, n == current})
		} else if links[len(links)-1].Number != 0 {
			links = append(links, pageLink{})
		}
	}
	return links
}

// column is the heading of a table's column. It has a Link if the table can be sorted.
type column struct {
	Label, Class, Order string
	Link                template.URL
}

// Column takes the JSON name of the field. At the first click, a number sorts with the largest first, and a flag with those that have it.
func (v *view) Column(field, label, class string) column {
	c := column{Label: label, Class: class}
	if v.Listing == nil {
		return c
	}
	descending := strings.Contains(class, "number") || strings.Contains(class, "flag")
	if v.Listing.Sort == field {
		c.Order, descending = "ascending", !v.Listing.Descending
		if v.Listing.Descending {
			c.Order = "descending"
		}
	}
	if descending {
		field = "-" + field
	}
	c.Link = v.With("sort", field, "offset", "")
	return c
}

// entry is a line of the menu.
type entry struct{ Page, Label string }

// Menu lists the pages that have something to show.
func (v *view) Menu() []entry {
	menu := []entry{
		{"overview", "Overview"}, {"destinations", "Destinations"}, {"dead-letters", "Dead letters"}, {"trace", "Trace"},
		{"subscriptions", "Subscriptions"},
		{"connections", "Connections"}, {"consumers", "Consumers"}, {"producers", "Producers"}, {"network", "Network"},
		{"jobs", "Scheduled"}, {"transactions", "Transactions"}, {"disk", "Disk"}, {"shares", "Shares"}, {"tasks", "Tasks"},
	}
	if !v.Master() {
		return menu[:1]
	}
	var hidden []string
	if !v.Monitors() {
		hidden = append(hidden, "network", "transactions", "disk")
	}
	if !v.admin.Has(admin.Viewer) && v.User.Principal == nil {
		hidden = append(hidden, "dead-letters", "trace", "jobs", "tasks")
	}
	return slices.DeleteFunc(menu, func(e entry) bool { return slices.Contains(hidden, e.Page) })
}
