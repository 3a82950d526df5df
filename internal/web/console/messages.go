package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/selector"
)

const (
	// searchTime is how long a page goes on looking for messages that match its selector.
	searchTime = time.Second
	// keptCursors is how many pages an address can lead back.
	keptCursors = 20
	// firstCursor stands for the empty cursor, which an address would leave out.
	firstCursor = "-"
	dumpedBytes = 4 << 10
	// maxIndentation keeps formatted JSON within a multiple of its size.
	maxIndentation = 16
)

// sheet is a page of messages or jobs, with the addresses of its neighbours.
type sheet[T any] struct {
	admin.Page[T]
	Number                     int
	Start, Previous, Following template.URL
}

// selectorSyntax is in any selector that has no =, < or >, unless that only joins names, as the words "not found" do.
var selectorSyntax = regexp.MustCompile(`(?i)[(']|\s(is|between)\s`)

// Search reads the page's search. What is typed is a selector if it compares or tests something.
// Anything else is text to look for, as is whatever stands in double quotes.
func (v *view) Search() admin.Selection {
	which, typed := admin.Selection{Cause: v.Get("cause"), Origin: v.Get("origin")}, strings.TrimSpace(v.Get("selector"))
	_, err := selector.Parse(typed)
	switch last := len(typed) - 1; {
	case last > 1 && typed[0] == '"' && typed[last] == '"':
		which.Text = typed[1:last]
	case strings.ContainsAny(typed, "=<>"), err == nil && selectorSyntax.MatchString(typed):
		which.Selector = typed
	default:
		which.Text = typed
	}
	return which
}

// browse fills a sheet. A faulty selector is shown on the page, where it can be corrected.
func browse[T any](v *view, fetch func(context.Context, admin.PageQuery) (admin.Page[T], error)) error {
	cursor, trail := v.Get("cursor"), v.query["back"]
	which := v.Search()
	q := admin.PageQuery{Selector: which.Selector, Text: which.Text, Cause: which.Cause, Origin: which.Origin}
	turned, _ := strconv.Atoi(v.Get("page")) // Anything else is the first.
	s := &sheet[T]{Number: max(turned, 1)}
	v.Data["Sheet"] = s
	if cursor == "" || cursor == firstCursor {
		cursor = firstCursor
	} else {
		s.Start, s.Next = v.With("cursor", "", "back", "", "page", ""), cursor
	}
	if last := len(trail) - 1; last >= 0 {
		s.Previous = v.With("cursor", trail[last], "back", trail[:last], "page", s.Number-1)
	}
	for start := time.Now(); ; {
		q.Cursor, q.Limit = s.Next, pageSize-len(s.Items)
		more, err := fetch(v.request.Context(), q)
		if errors.Is(err, admin.ErrInvalid) && q.Selector != "" {
			v.Problem = err.Error() + ". A selector's strings are in single quotes"
			return nil
		} else if err != nil {
			return err
		}
		if s.Scanned == 0 {
			s.Hints = more.Hints
		}
		s.Hints = slices.DeleteFunc(s.Hints, func(hint string) bool { return !slices.Contains(more.Hints, hint) })
		s.Items, s.Next, s.Scanned, s.Total = append(s.Items, more.Items...), more.Next, s.Scanned+more.Scanned, more.Total
		if s.Next == "" {
			return nil
		}
		if len(s.Items) >= pageSize || time.Since(start) > searchTime {
			s.Following = v.With("cursor", s.Next, "back", append(trail[max(len(trail)+1-keptCursors, 0):], cursor), "page", s.Number+1)
			return nil
		}
	}
}

func (c *Console) jobs(v *view) error { return browse(v, v.admin.Jobs) }

// loadBacklog finds the queue that the page is about, unless that is a subscription.
func (c *Console) loadBacklog(v *view) error {
	if v.Get("name") == "" {
		v.Section, v.Data["Destination"] = "subscriptions", nil
		return nil
	}
	return c.loadDestination(v)
}

func (c *Console) messages(v *view) error {
	v.Title = v.Subject()
	if err := c.loadBacklog(v); err != nil {
		return err
	}
	return browse(v, func(ctx context.Context, q admin.PageQuery) (admin.Page[admin.Message], error) {
		return v.admin.Browse(ctx, v.backlog(), q)
	})
}

func (c *Console) message(v *view) error {
	if err := c.loadBacklog(v); err != nil {
		return err
	}
	m, err := v.admin.Message(v.request.Context(), v.backlog(), v.Get("id"), 0)
	v.Data["Message"], v.Data["JSON"] = m, indented(m.Body.Text)
	v.Data["Dump"] = hex.Dump(m.Body.Data[:min(len(m.Body.Data), dumpedBytes)])
	v.Data["Cut"] = m.Body.Truncated || m.Body.Text == "" && len(m.Body.Data) > dumpedBytes
	return err
}

// indented formats a JSON object or array, and returns nothing for any other text.
func indented(text string) string {
	depth, tokens := 0, json.NewDecoder(strings.NewReader(text))
	tokens.UseNumber()
	for token, err := tokens.Token(); err == nil; token, err = tokens.Token() {
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
		if depth > maxIndentation {
			return ""
		}
	}
	var formatted bytes.Buffer
	if json.Indent(&formatted, []byte(text), "", "  ") != nil || formatted.String() == text {
		return ""
	}
	return formatted.String()
}

// download sends a body as a file that no browser displays.
func (c *Console) download(w http.ResponseWriter, v *view) error {
	m, err := v.admin.Message(v.request.Context(), v.backlog(), v.Get("id"), admin.MaxBodyBytes)
	switch {
	case err != nil:
		return err
	case m.Error != "":
		return refusal{http.StatusConflict, m.Error}
	case m.Body.Truncated:
		return refusal{http.StatusConflict, "this body is larger than " + size(admin.MaxBodyBytes) + "; read it with a client"}
	case m.Body.Data == nil:
		m.Body.Data = []byte(m.Body.Text)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="`+fileName(m)+`"`)
	_, _ = w.Write(m.Body.Data) // A client that has gone cannot be told.
	return nil
}

var unfitForFiles = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// fileName names a body after its message's id and its content. No extension is one that a system runs or renders.
func fileName(m admin.Message) string {
	const longest = 120
	name := cmp.Or(strings.Trim(unfitForFiles.ReplaceAllString(m.ID, "-"), "-"), "message")
	name = name[max(len(name)-longest, 0):]
	switch {
	case m.Body.Kind == "object":
		return name + ".ser"
	case m.Body.Text == "":
		return name + ".bin"
	case strings.ContainsAny(m.Body.Text[:1], "{[") && json.Valid(m.Body.Data):
		return name + ".json"
	}
	return name + ".txt"
}
