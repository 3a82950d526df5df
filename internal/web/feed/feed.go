// Package feed shows the first messages of a queue as RSS, Atom or plain XML, as ActiveMQ's queueBrowse does.
package feed

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/feeds"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// Path is followed by the name of a queue.
const Path = "/admin/queueBrowse/"

const (
	defaultMessages = 400
	// entryBytes is how much of a body a listing has, and messageBytes how much a message by itself has.
	entryBytes, messageBytes = 16 << 10, 16 << 20
	plainXML                 = "text/xml"
)

// view is the first messages of a queue.
type view struct {
	queue    destination.Name
	selector string
	// path is that of the request.
	path     string
	messages []admin.Message
}

// Document returns what answers a request, for encoding/xml, and its media type.
func Document(a *admin.Admin, r *http.Request) (document any, mediaType string, err error) {
	query := r.URL.Query()
	v := view{selector: query.Get("selector"), path: r.URL.EscapedPath()}
	// A slash stands for a dot, unless it is escaped.
	name, err := url.PathUnescape(strings.ReplaceAll(strings.TrimPrefix(v.path, Path), "/", "."))
	if err != nil || name == "" {
		return nil, "", fmt.Errorf("%w: name a queue, as in %sorders", admin.ErrInvalid, Path)
	}
	v.queue = destination.Name{Kind: destination.Queue, Path: name}
	if query.Has("msgId") {
		m, err := a.Message(r.Context(), admin.Backlog{Queue: v.queue}, query.Get("msgId"), messageBytes)
		return wholeOf(&m), plainXML, err
	}
	render, mediaType, err := v.renderer(query)
	if err != nil {
		return nil, "", err
	}
	limit, err := strconv.Atoi(cmp.Or(query.Get("maxMessages"), "0"))
	if err != nil {
		return nil, "", fmt.Errorf("%w: maxMessages is a whole number", admin.ErrInvalid)
	}
	page := admin.PageQuery{Selector: v.selector, Limit: cmp.Or(max(limit, 0), defaultMessages), BodyBytes: entryBytes}
	// ActiveMQ would make a queue that does not exist yet, so readers expect it to be empty.
	if v.messages, err = a.First(r.Context(), admin.Backlog{Queue: v.queue}, page); err != nil && !errors.Is(err, admin.ErrNotFound) {
		return nil, "", err
	}
	return render(), mediaType, nil
}

func (v *view) renderer(query url.Values) (render func() any, mediaType string, err error) {
	switch style, feedType := query.Get("view"), query.Get("feedType"); {
	case style == "" || style == "simple":
		return func() any { return v.list(func(m *admin.Message) element { return element{ID: m.ID} }) }, plainXML, nil
	case style == "xml":
		return func() any { return v.list(wholeOf) }, plainXML, nil
	case style != "rss":
		return nil, "", fmt.Errorf("%w: view is simple, xml or rss", admin.ErrInvalid)
	case feedType == "" || feedType == "rss_2.0":
		return v.rss, "application/rss+xml", nil
	case feedType == "atom_1.0":
		return v.atom, "application/atom+xml", nil
	}
	return nil, "", fmt.Errorf("%w: feedType is rss_2.0 or atom_1.0", admin.ErrInvalid)
}

// feed passes the text that comes from clients through escape.
func (v *view) feed(escape func(string) string) *feeds.Feed {
	title := v.queue.String()
	if v.selector != "" {
		title += " with selector: " + v.selector
	}
	f := &feeds.Feed{Title: escape(title), Link: &feeds.Link{Href: v.path}, Description: "The messages at the head of a queue", Updated: time.Now().UTC()}
	for i := range v.messages {
		m := &v.messages[i]
		id, text := url.QueryEscape(m.ID), m.Body.Text
		if m.Body.Truncated {
			text += "…"
		}
		f.Add(&feeds.Item{
			Title: escape(m.ID), Id: "urn:godwit:message:" + id, IsPermaLink: "false", Link: &feeds.Link{Href: v.path + "?msgId=" + id},
			Description: escape(text), Created: cmp.Or(m.Timestamp, m.Arrived, f.Updated),
		})
	}
	return f
}

var asHTML = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// rss escapes text once more than XML does, because readers take it for HTML.
func (v *view) rss() any { return (&feeds.Rss{Feed: v.feed(asHTML.Replace)}).FeedXml() }

func (v *view) atom() any {
	f := (&feeds.Atom{Feed: v.feed(func(text string) string { return text })}).AtomFeed()
	f.Id, f.Author = "urn:godwit:queue:"+url.QueryEscape(v.queue.Path), &feeds.AtomAuthor{AtomPerson: feeds.AtomPerson{Name: "Godwit"}}
	for _, entry := range f.Entries {
		if entry.Published = entry.Updated; entry.Summary != nil {
			entry.Summary.Type = "text"
		}
	}
	return f
}

func (v *view) list(describe func(*admin.Message) element) any {
	list := struct {
		XMLName  xml.Name `xml:"messages"`
		Queue    string   `xml:"queue,attr"`
		Selector string   `xml:"selector,attr,omitempty"`
		Messages []element
	}{Queue: v.queue.String(), Selector: v.selector}
	for i := range v.messages {
		list.Messages = append(list.Messages, describe(&v.messages[i]))
	}
	return list
}
