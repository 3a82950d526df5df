package console

import (
	"cmp"
	"context"
	"errors"
	"html/template"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// action is a change that a user can ask for. The page "confirm" describes it, and a POST to "do" carries it out.
type action struct {
	// Title names it, on its button too. Effect says what will happen.
	Title, Effect string
	Destroys      bool
	// Asks is what the user has yet to fill in, if anything.
	Asks field
	// from is the page that offers it, and next, if that is another, the page that follows it, with the notice.
	from, next, notice string

	// It is either done at once, or is work on many messages, which becomes a task. Past then labels their count.
	do   func(a *admin.Admin, v *view) error
	work func(context.Context, *admin.Admin, order) (admin.Progress, error)
	Past string
}

type field struct{ Name, Label, Example string }

// order is what work on many messages needs.
type order struct {
	from   admin.Backlog
	which  admin.Selection
	to     destination.Name
	report func(admin.Progress)
}

const inFlightStay = " Any that are in flight to a consumer are left alone."

var target = field{"to", "To", "orders, or topic://prices"}

var actions = map[string]action{
	"move": {Title: "Move messages", Effect: "They keep their ids." + inFlightStay, Asks: target, from: "messages", Past: "moved",
		work: func(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
			return a.Move(ctx, o.from, o.which, o.to, o.report)
		}},
	"copy": {Title: "Copy messages", Effect: "The copies keep their ids." + inFlightStay, Asks: target, from: "messages", Past: "copied",
		work: func(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
			return a.Copy(ctx, o.from, o.which, o.to, o.report)
		}},
	"retry": {Title: "Retry messages", Effect: "Each returns to the queue or subscription that it died in.", from: "messages", Past: "retried",
		work: func(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
			return a.Retry(ctx, o.from, o.which, o.report)
		}},
	"delete": {Title: "Delete messages", Effect: "They cannot be brought back." + inFlightStay, Destroys: true, from: "messages", Past: "deleted",
		work: func(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
			return a.Delete(ctx, o.from, o.which, o.report)
		}},
	"purge": {Title: "Purge", Effect: "The messages cannot be brought back." + inFlightStay, Destroys: true, from: "messages", Past: "deleted",
		work: func(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
			return a.Purge(ctx, o.from, o.report)
		}},

	"send": {from: "send", notice: "The message was sent.", do: send},
	"create": {Title: "Create a destination", Effect: "A name without a prefix is a queue's.", Asks: field{"name", "Name", target.Example},
		from: "destinations", next: "destination", notice: "The destination is ready.",
		do: func(a *admin.Admin, v *view) error { return a.CreateDestination(v.named("name")) }},
	"destroy": {Title: "Delete the destination", Effect: "Its messages go with it, and so do the durable subscriptions of a topic.", Destroys: true,
		from: "destination", next: "destinations", notice: "The destination was deleted.",
		do: func(a *admin.Admin, v *view) error { return a.DeleteDestination(v.named("name")) }},
	"pause": {Title: "Pause", Effect: "Consumers get nothing until it is resumed.", from: "destination", notice: "The queue was paused.",
		do: func(a *admin.Admin, v *view) error { return a.Pause(v.named("name")) }},
	"resume": {Title: "Resume", Effect: "Consumers get its messages again.", from: "destination", notice: "The queue was resumed.",
		do: func(a *admin.Admin, v *view) error { return a.Resume(v.named("name")) }},
	"unsubscribe": {Title: "Delete the subscription", Effect: "Its messages go with it.", Destroys: true,
		from: "messages", next: "subscriptions", notice: "The subscription was deleted.",
		do: func(a *admin.Admin, v *view) error {
			return a.DeleteSubscription(v.Get("client"), v.Get("subscription"))
		}},
	"disconnect": {Title: "Close the connection", Effect: "Its open transactions roll back. The client may connect again.", Destroys: true,
		from: "connections", notice: "The connection was closed.", do: byID((*admin.Admin).CloseConnection)},
	"unschedule": {Title: "Delete the job", Effect: "Its message will never be delivered again.", Destroys: true,
		from: "jobs", notice: "The job was deleted.", do: byID((*admin.Admin).RemoveJob)},
	"commit": {Title: "Commit the transaction", Effect: overruling, Destroys: true,
		from: "transactions", notice: "The transaction was committed.", do: byID((*admin.Admin).CommitTransaction)},
	"roll-back": {Title: "Roll the transaction back", Effect: overruling, Destroys: true,
		from: "transactions", notice: "The transaction was rolled back.", do: byID((*admin.Admin).RollBackTransaction)},
	"add-member": {Title: "Add a replica", Effect: "It gets a copy of the store.", Asks: field{"id", "Address", "tcp://host:61619"},
		from: "overview", notice: "The replica was added.",
		do: func(a *admin.Admin, v *view) error {
			return a.AddMember(v.request.Context(), v.Get("id"))
		}},
	"remove-member": {Title: "Remove the replica", Effect: "Messages are then confirmed by a majority of the others.", Destroys: true,
		from: "overview", notice: "The replica was removed.",
		do: func(a *admin.Admin, v *view) error {
			return a.RemoveMember(v.request.Context(), v.Get("id"))
		}},
}

const overruling = "This takes the decision from its transaction manager. If that decides otherwise, the systems will disagree."

func byID(do func(a *admin.Admin, id string) error) func(*admin.Admin, *view) error {
	return func(a *admin.Admin, v *view) error { return do(a, v.Get("id")) }
}

// mayAct refuses a form that would be refused once it was filled in.
func (c *Console) mayAct(v *view) error {
	switch {
	case !v.Master():
		return admin.ErrStandby
	case !v.CanAct():
		return refusal{http.StatusForbidden, "this user may change nothing; log in as another"}
	}
	return nil
}

func (v *view) action() (action, error) {
	a, known := actions[v.Get("action")]
	if !known {
		return a, invalid("there is no such action")
	}
	return a, nil
}

// selection is the ticked messages, or with scope=all those that match. It is never all for want of a tick.
func (v *view) selection() (admin.Selection, error) {
	switch {
	case v.Get("action") == "purge":
		return admin.Selection{All: true}, nil
	case v.Get("scope") == "all":
		which := admin.Selection{Selector: strings.TrimSpace(v.Get("selector")), Cause: v.Get("cause"), Origin: v.Get("origin")}
		which.All = which.Selector == "" && which.Cause == "" && which.Origin == ""
		return which, nil
	case v.Get("id") == "":
		return admin.Selection{}, invalid("no message is ticked; go back and tick some, or choose all")
	}
	return admin.Selection{IDs: v.query["id"]}, nil
}

// place returns the address of a page before or after an action, which is about its subject if the page takes one.
func (v *view) place(page string, pairs ...any) template.URL {
	if page == "destination" || page == "messages" || page == "send" {
		return v.Of(page, pairs...)
	}
	return link(page, pairs...)
}

func (c *Console) confirm(v *view) error {
	a, err := v.action()
	if err := cmp.Or(c.mayAct(v), err); err != nil {
		return err
	}
	if a.Title == "" {
		return invalid("this action has a page of its own")
	}
	v.Title, v.Data["Action"], v.Data["Back"], v.Data["Which"], v.Data["Size"] = a.Title, a, v.place(a.from), nil, nil
	if a.work != nil {
		if v.Data["Which"], err = v.selection(); err != nil {
			return err
		}
	}
	if !v.admin.May(admin.See, v.named("name")) {
		return nil
	}
	if d, err := v.admin.Destination(v.named("name")); err == nil {
		v.Data["Size"] = count(d.Size, "message")
	}
	return nil
}

// act carries out an action. If the user can put its failure right, the form is shown again as it was filled in.
func (c *Console) act(w http.ResponseWriter, v *view) error {
	if v.Get("action") == "stop" {
		return c.stopTask(w, v)
	}
	a, err := v.action()
	if err != nil {
		return err
	}
	next := v.place(cmp.Or(a.next, a.from), "done", v.Get("action"))
	if a.do != nil {
		err = a.do(v.admin, v)
	} else {
		next, err = c.startTask(v, a)
	}
	if err == nil {
		redirect(w, next)
		return nil
	}
	if errors.Is(err, admin.ErrDenied) && (v.User.Unintended || !v.CanAct()) {
		return err
	}
	status, text := c.explain(err)
	v.Page, v.Problem = "confirm", text
	if a.from == "send" {
		v.Page = a.from
	}
	return c.show(w, v, status)
}

func send(a *admin.Admin, v *view) error {
	// Browsers end each line of a form's text with CRLF.
	lines := func(name string) string { return strings.ReplaceAll(v.Get(name), "\r\n", "\n") }
	draft := admin.Draft{Text: lines("body"), NonPersistent: v.Get("transient") != "", CorrelationID: v.Get("correlation"),
		ReplyTo: v.Get("reply"), Type: v.Get("type"), GroupID: v.Get("group")}
	for line := range strings.Lines(lines("properties")) {
		line = strings.TrimSpace(line)
		if line == "" {
			continue
		}
		name, value, found := strings.Cut(line, "=")
		if !found {
			return invalid("the property %q needs a value, as in region=eu or total:int=42", line)
		}
		name, kind, _ := strings.Cut(name, ":")
		draft.Properties = append(draft.Properties,
			admin.Property{Name: strings.TrimSpace(name), Type: strings.TrimSpace(kind), Value: strings.TrimSpace(value)})
	}
	if text := v.Get("priority"); text != "" {
		priority, err := strconv.Atoi(text)
		if err != nil {
			return invalid("the priority %q is not a number from 0 to 9", text)
		}
		draft.Priority = &priority
	}
	var badLife, badDelay error
	draft.TimeToLiveMillis, badLife = millis(v.Get("life"))
	draft.DelayMillis, badDelay = millis(v.Get("delay"))
	if err := errors.Join(badLife, badDelay); err != nil {
		return err
	}
	_, err := a.Send(v.named("name"), draft)
	return err
}

func millis(text string) (int64, error) {
	d, err := time.ParseDuration(cmp.Or(strings.ReplaceAll(text, " ", ""), "0"))
	if err != nil || d != 0 && d < time.Millisecond {
		return 0, invalid("%q is not a time such as 500ms, 30s or 2h", text)
	}
	return d.Milliseconds(), nil
}
