package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/core/broker"
	kept "github.com/godwit-mq/godwit/internal/core/history"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/selector"
)

// The usual and the highest number of stories in one Trace.
const (
	DefaultStories = 20
	MaxStories     = 200
)

// TraceQuery asks for the stories of some messages.
type TraceQuery struct {
	// Text is a message id or a correlation id. If it reads as a selector, it also finds the messages that match that.
	Text string
	// Destination, unless it is zero, is a name or a pattern that narrows the search.
	Destination destination.Name
	Limit       int
	// Thorough searches all waiting messages without history, even if history has had an answer.
	Thorough bool
}

// Trace has the stories of some messages, the oldest first.
type Trace struct {
	// Stories is never nil. More is set if the limit has left some out.
	Stories []Story `json:"stories"`
	More    bool    `json:"more"`
	// Unsearched counts the waiting messages without history that were not read.
	Unsearched int64 `json:"unsearched"`
}

// Story is what is known of the messages with one id. Its lists are never nil.
type Story struct {
	Message Message `json:"message"`
	// OriginalID is set if the message is a replayed copy.
	OriginalID string      `json:"originalId,omitempty"`
	Steps      []StoryStep `json:"steps"`
	// Shortened is set if there were too many steps or places to list.
	Shortened bool    `json:"shortened"`
	Places    []Place `json:"places"`
	// KeptIn has the destinations from whose history it can be replayed or erased.
	KeptIn []string `json:"keptIn"`
}

// StoryStep is something that has happened to a message.
type StoryStep struct {
	Time   time.Time `json:"time"`
	Action string    `json:"action"`
	// Text says all the rest in words, to follow the action.
	Text string `json:"text"`
	// Destination is where it happened, and To where that took the message.
	Destination  string `json:"destination"`
	To           string `json:"to,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	// These are of the sender or the consumer.
	User         string `json:"user,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Connection   string `json:"connection,omitempty"`
	Address      string `json:"address,omitempty"`
	Consumer     string `json:"consumer,omitempty"`
	Operator     string `json:"operator,omitempty"`
	Redeliveries int32  `json:"redeliveries,omitempty"`
	Detail       string `json:"detail,omitempty"`
}

// Place is where a message is now.
type Place struct {
	// State is "waiting", "in flight" or "scheduled". Text says all the rest in words, to follow it.
	State        string    `json:"state"`
	Text         string    `json:"text"`
	Destination  string    `json:"destination"`
	ClientID     string    `json:"clientId,omitempty"`
	Subscription string    `json:"subscription,omitempty"`
	Key          string    `json:"key"`
	Consumer     string    `json:"consumer,omitempty"`
	Due          time.Time `json:"due,omitzero"`
}

// Trace tells what has happened to some messages and where they are, in the destinations that the caller may read.
func (a *Admin) Trace(ctx context.Context, q TraceQuery) (Trace, error) {
	needed := clientOr(Viewer)
	if !q.Destination.IsZero() {
		needed = on(Browse, q.Destination)
	}
	b, err := a.broker("trace", needed)
	if err != nil {
		return Trace{}, err
	}
	if strings.TrimSpace(q.Text) == "" || q.Limit < 0 {
		return Trace{}, fail(ErrInvalid, "give a message id, a correlation id or a selector, with a limit that is not negative")
	}
	var within []destination.Name
	if !q.Destination.IsZero() {
		if within, err = b.Rules().Canonical(q.Destination).Members(); err != nil {
			return Trace{}, classify(err)
		}
	}
	query := kept.Query{Text: q.Text, Visible: a.readable(within), Limit: min(cmp.Or(q.Limit, DefaultStories), MaxStories), Thorough: q.Thorough}
	// A lone word is a selector too, but an id that is taken for one would have all of history read in vain.
	var notSelector error
	if strings.ContainsAny(q.Text, " =<>") {
		query.Selector, notSelector = selector.Parse(q.Text)
	}
	found, err := b.History.Trace(ctx, query)
	if err == nil && len(found.Stories) == 0 && notSelector != nil && strings.Contains(q.Text, " ") {
		return Trace{}, fail(ErrInvalid, "no message has that id or correlation id, and it is no selector: %w", notSelector)
	}
	trace := Trace{Stories: make([]Story, len(found.Stories)), More: found.More, Unsearched: found.Unsearched}
	for i, story := range found.Stories {
		trace.Stories[i] = storyOf(story)
	}
	a.recordReading("trace", q.Destination.String(), len(trace.Stories))
	return trace, classify(err)
}

// readable returns a test of whether the caller may read a destination that is among some names, unless those are nil.
func (a *Admin) readable(within []destination.Name) func(destination.Name) bool {
	known := map[destination.Name]bool{}
	return func(name destination.Name) bool {
		may, isKnown := known[name]
		if !isKnown {
			// A subscription's name may be a pattern, which has messages of all that it matches.
			may = a.May(Browse, name) && (within == nil || broker.Covers(within, name) || name.IsWildcard() && slices.ContainsFunc(within, name.Matches))
			known[name] = may
		}
		return may
	}
}

func storyOf(s *kept.Story) Story {
	story := Story{
		Message:    messageOf(queue.Listed{Message: s.Message, Destination: s.Message.Destination}, PreviewBytes),
		OriginalID: s.Message.Property(kept.OriginalIDProperty).String, Shortened: s.Shortened,
		Steps: []StoryStep{}, Places: []Place{}, KeptIn: []string{},
	}
	story.Message.Key = ""
	for _, step := range s.Steps {
		story.Steps = append(story.Steps, storyStepOf(step))
	}
	for _, place := range s.Places {
		story.Places = append(story.Places, placeOf(place))
	}
	for _, name := range s.KeptIn {
		story.KeptIn = append(story.KeptIn, name.String())
	}
	return story
}

func storyStepOf(s kept.Step) StoryStep {
	step := StoryStep{
		Time: s.At.UTC(), Action: string(s.Action), Destination: s.Destination.String(), To: s.To.String(), Subscription: s.Subscription,
		User: s.Client.User, ClientID: s.Client.ClientID, Connection: s.Client.ID, Address: s.Client.Address,
		Operator: s.Operator, Redeliveries: s.Redeliveries, Detail: s.Detail,
	}
	if s.Consumer.Connection != "" {
		step.Consumer = s.Consumer.String()
	}
	where := backlogText(s.Destination, s.ClientID, s.Subscription)
	if !s.To.IsZero() {
		where += " to " + step.To
	}
	parts := []string{where}
	add := func(label, value string) {
		if value != "" {
			parts = append(parts, label+value)
		}
	}
	add("operator ", step.Operator)
	add("user ", step.User)
	add("client ", cmp.Or(step.ClientID, step.Connection))
	add("at ", step.Address)
	if step.Redeliveries > 0 {
		add("redelivery ", strconv.Itoa(int(step.Redeliveries)))
	}
	add("", step.Detail)
	step.Text = strings.Join(parts, ", ")
	return step
}

func backlogText(name destination.Name, clientID, subscription string) string {
	if subscription == "" {
		return name.String()
	}
	return fmt.Sprintf("%s (%s)", name, Backlog{ClientID: clientID, Subscription: subscription})
}

func placeOf(p kept.Place) Place {
	place := Place{
		State: "waiting", Text: backlogText(p.Destination, p.ClientID, p.Subscription), Destination: p.Destination.String(),
		ClientID: p.ClientID, Subscription: p.Subscription, Key: strconv.FormatUint(p.Key, 10),
	}
	switch {
	case p.Consumer != nil:
		place.State, place.Consumer = "in flight", p.Consumer.Info().ID.String()
		place.Text += ", to consumer " + place.Consumer
	case !p.Due.IsZero():
		place.State, place.Due = "scheduled", timeOf(p.Due.UnixMilli())
		place.Text += ", due " + place.Due.Format(time.RFC3339)
	}
	return place
}
