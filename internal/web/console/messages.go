package console

import (
	"bytes"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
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
	Start, Previous, Following template.URL
}

// browse fills a sheet. A faulty selector is shown on the page, where it can be corrected.
func browse[T any](v *view, fetch func(context.Context, admin.PageQuery) (admin.Page[T], error)) error {
	cursor, trail := v.Get("cursor"), v.query["back"]
	q := admin.PageQuery{Selector: v.Get("selector"), Cause: v.Get("cause"), Origin: v.Get("origin")}
	s := new(sheet[T])
	v.Data["Sheet"] = s
	if cursor == "" || cursor == firstCursor {
		cursor = firstCursor
	} else {
		s.Start, s.Next = v.With("cursor", "", "back", ""), cursor
	}
	if last := len(trail) - 1; last >= 0 {
		s.Previous = v.With("cursor", trail[last], "back", trail[:last])
	}
	for start := time.Now(); ; {
		q.Cursor, q.Limit = s.Next, pageSize-len(s.Items)
		more, err := fetch(v.request.Context(), q)
		if errors.Is(err, admin.ErrInvalid) && q.Selector != "" {
			v.Problem = err.Error()
			return nil
		} else if err != nil {
			return err
		}
		s.Items, s.Next, s.Scanned, s.Total = append(s.Items, more.Items...), more.Next, s.Scanned+more.Scanned, more.Total
		if s.Next == "" {
			return nil
		}
		if len(s.Items) >= pageSize || time.Since(start) > searchTime {
			s.Following = v.With("cursor", s.Next, "back", append(trail[max(len(trail)+1-keptCursors, 0):], cursor))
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
	w.Header().Set("Content-Disposition", `attachment; filename="body.bin"`)
	_, _ = w.Write(m.Body.Data) // A client that has gone cannot be told.
	return nil
}
