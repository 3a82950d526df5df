package admin

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/manage"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// Backlog names a queue, or else a durable subscription.
type Backlog struct {
	Queue                  destination.Name
	ClientID, Subscription string
}

// The sizes of a page of messages or jobs.
const (
	DefaultPageSize = 50
	MaxPageSize     = 1000
)

// PageQuery asks for a page of messages or jobs.
type PageQuery struct {
	Selector string
	// Text is as in a Selection.
	Text string
	// Cursor is the Next of the page before, or empty for the first.
	Cursor string
	// Limit is DefaultPageSize if it is 0, and is lowered to MaxPageSize.
	Limit int
	// BodyBytes is how much of each body is wanted: PreviewBytes if it is 0.
	BodyBytes int
	// Cause and Origin, unless they are empty, keep the messages of a DeadLetterGroup.
	Cause, Origin string
}

// Page is some messages or jobs, in the order in which they will be delivered. The work for one page is bounded, so
// with a selector a page may be short or even empty and still not be the last.
type Page[T any] struct {
	// Items is never nil.
	Items []T `json:"items"`
	// Next is the cursor of the following page, or empty after the last.
	Next string `json:"next,omitempty"`
	// Scanned counts those that were examined for this page, and Total all that there are, selected or not.
	Scanned int   `json:"scanned"`
	Total   int64 `json:"total"`
	// Hints are sentences that say why the selector cannot match those that were examined, if none of them has.
	Hints []string `json:"hints,omitempty"`
}

// A page examines at most so many messages, and stops once it has read or gathered so many bytes.
const maxScanned, maxPageBytes = 10_000, 64 << 20

// String gives the backlog for people.
func (bl Backlog) String() string {
	if bl.Queue.IsZero() {
		return fmt.Sprintf("subscription %q of client %q", bl.Subscription, bl.ClientID)
	}
	return bl.Queue.String()
}

func (bl Backlog) in(b *core.Core) (manage.Backlog, error) {
	switch {
	case bl.Queue.IsZero() == (bl.Subscription == ""):
		return manage.Backlog{}, fail(ErrInvalid, "name either a queue or a durable subscription")
	case bl.Queue.IsZero():
		return b.Manage.Durable(bl.ClientID, bl.Subscription)
	}
	return b.Manage.Queue(bl.Queue)
}

// backlog finds one whose messages the caller may read.
func (a *Admin) backlog(action string, bl Backlog) (manage.Backlog, error) {
	b, err := a.broker(action, over(Browse, bl))
	if err != nil {
		return manage.Backlog{}, err
	}
	found, err := bl.in(b)
	return found, classify(err)
}

// pager gathers a page.
type pager[T any] struct {
	Page[T]
	*filter
	limit, bodyBytes int
	bytes            int64
	compared         []compared
}

func newPager[T any](q PageQuery) (*pager[T], error) {
	if q.Limit < 0 {
		return nil, fail(ErrInvalid, "a page's limit cannot be negative")
	}
	bodyBytes, err := bodyLimit(q.BodyBytes, PreviewBytes)
	if err != nil {
		return nil, err
	}
	f, err := newFilter(Selection{Selector: q.Selector, Text: q.Text, Cause: q.Cause, Origin: q.Origin})
	return &pager[T]{Page: Page[T]{Items: []T{}}, filter: f, limit: min(cmp.Or(q.Limit, DefaultPageSize), MaxPageSize), bodyBytes: bodyBytes,
		compared: comparedBy(f.selector)}, err
}

func (p *pager[T]) result() Page[T] {
	if len(p.Items) == 0 {
		p.Hints = hints(p.compared)
	}
	return p.Page
}

func bodyLimit(asked, usual int) (int, error) {
	if asked < 0 {
		return 0, fail(ErrInvalid, "the amount of a body to show cannot be negative")
	}
	return min(cmp.Or(asked, usual), MaxBodyBytes), nil
}

func (p *pager[T]) full() bool {
	return len(p.Items) >= p.limit || p.Scanned >= maxScanned || p.bytes >= maxPageBytes
}

// examine reports whether a message belongs on the page.
func (p *pager[T]) examine(l queue.Listed) bool {
	p.Scanned++
	p.bytes += sizeOf(l.Message)
	if len(p.Items) == 0 && l.Message != nil {
		for i := range p.compared {
			p.compared[i].note(l.Message)
		}
	}
	return p.selects(l)
}

// add takes an item, which shows a body that may have been inflated.
func (p *pager[T]) add(item T, shown Body) {
	p.Items = append(p.Items, item)
	p.bytes += int64(len(shown.Text) + len(shown.Data))
}

func sizeOf(m *message.Message) int64 {
	if m == nil {
		return 0
	}
	return m.Size()
}

func badCursor(cursor string) error {
	return fail(ErrInvalid, "%.40q is not a cursor that a page has given", cursor)
}

// each visits the messages of a scope until visit returns false, or the context ends.
func each(ctx context.Context, from manage.Backlog, scope queue.Scope, visit func(queue.Listed) bool) error {
	for l, err := range from.Scan(scope) {
		if err = cmp.Or(err, ctx.Err()); err != nil || !visit(l) {
			return classify(err)
		}
	}
	return nil
}

// Browse returns a page of a backlog, with the messages in flight. A page costs the same wherever it is.
func (a *Admin) Browse(ctx context.Context, from Backlog, q PageQuery) (Page[Message], error) {
	page, err := a.browse(ctx, from, q)
	a.recordReading("browse", from.String(), len(page.Items))
	return page, err
}

func (a *Admin) browse(ctx context.Context, from Backlog, q PageQuery) (Page[Message], error) {
	p, err := newPager[Message](q)
	if err != nil {
		return Page[Message]{}, err
	}
	start, err := strconv.ParseUint(cmp.Or(q.Cursor, "0"), 10, 64)
	if err != nil {
		return Page[Message]{}, badCursor(q.Cursor)
	}
	backlog, err := a.backlog("browse", from)
	if err != nil {
		return Page[Message]{}, err
	}
	p.Total = backlog.Size()
	err = each(ctx, backlog, queue.Scope{From: start, InFlight: true}, func(l queue.Listed) bool {
		if p.full() {
			p.Next = strconv.FormatUint(l.Key, 10)
		} else if p.examine(l) {
			m := messageOf(l, p.bodyBytes)
			p.add(m, m.Body)
		}
		return p.Next == ""
	})
	return p.result(), err
}

// Message finds one message by its key or id, with up to bodyBytes of its body: DetailBytes if that is 0.
func (a *Admin) Message(ctx context.Context, from Backlog, id string, bodyBytes int) (found Message, err error) {
	if bodyBytes, err = bodyLimit(bodyBytes, DetailBytes); err != nil {
		return found, err
	}
	backlog, err := a.backlog("read message", from)
	if err != nil {
		return found, err
	}
	f := filterOfIDs([]string{id})
	err = each(ctx, backlog, queue.Scope{Only: f.keys, InFlight: true}, func(l queue.Listed) bool {
		if f.selects(l) {
			found = messageOf(l, bodyBytes)
		}
		return !f.exhausted()
	})
	if err == nil && !f.exhausted() {
		err = fail(ErrNotFound, "%s has no message %.200q", from, id)
	}
	if err == nil {
		a.record("read message", from.String(), nil, "id", found.ID)
	}
	return found, err
}
