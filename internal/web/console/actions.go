package console

import (
	"cmp"
	"context"
	"errors"
	"html/template"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/web/access"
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
	// names is the field, if any, in which the user types a destination. sends is set if messages go there.
	names string
	sends bool
	// stake, unless it is nil, describes what the action would destroy.
	stake func(*view) ([]fact, error)

	// It is either done at once, or is work on many messages, which becomes a task. Past then labels their count.
	do   func(a *admin.Admin, v *view) error
	work func(context.Context, *admin.Admin, order) (admin.Progress, error)
	Past string
}

// hasOwnPage tells whether the page that offers it also takes the place of "confirm".
func (a action) hasOwnPage() bool { return a.from == "send" || a.from == "replay" }

type field struct{ Name, Label, Example string }

// order is what work on many messages needs.
type order struct {
	from   admin.Backlog
	which  admin.Selection
	to     destination.Name
	report func(admin.Progress)
	// replay is for work on history.
	replay admin.Replay
}

const inFlightStay = " Any that are in flight to a consumer are left alone."

var target = field{"to", "To", "orders, or topic://prices"}

var actions = map[string]action{
	"move": {Title: "Move messages", Effect: "They keep their ids." + inFlightStay, Asks: target, from: "messages", Past: "moved",
		names: "to", sends: true,
		work: func(ctx context.Context, a *admin.Admin, o order) (admin.Progress, error) {
			return a.Move(ctx, o.from, o.which, o.to, o.report)
		}},
	"copy": {Title: "Copy messages", Effect: "The copies keep their ids." + inFlightStay, Asks: target, from: "messages", Past: "copied",
		names: "to", sends: true,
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
	"replay": {Title: "Replay messages", from: "replay", Past: "replayed", names: "to", work: replay},
	"erase": {Title: "Erase from history", Effect: "It can then be neither traced nor replayed. A copy that is still waiting stays where it is.",
		Destroys: true, from: "trace", Past: "erased", work: erase},

	"send": {from: "send", notice: "The message was sent.", names: "name", sends: true, do: send},
	"create": {Title: "Create a destination", Effect: "A name without a prefix is a queue's.", Asks: field{"name", "Name", target.Example},
		from: "destinations", next: "destination", notice: "The destination is ready.", names: "name",
		do: func(a *admin.Admin, v *view) error { return a.CreateDestination(v.named("name")) }},
	"destroy": {Title: "Delete the destination", Effect: "Its messages go with it, and so do the durable subscriptions of a topic.", Destroys: true,
		from: "destination", next: "destinations", notice: "The destination was deleted.", stake: destinationAtStake,
		do: func(a *admin.Admin, v *view) error { return a.DeleteDestination(v.named("name")) }},
	// The page shows whether the queue is paused. A notice could come to contradict that.
	"pause": {Title: "Pause", Effect: "Consumers get nothing until it is resumed.", from: "destination",
		do: func(a *admin.Admin, v *view) error { return a.Pause(v.named("name")) }},
	"resume": {Title: "Resume", Effect: "Consumers get its messages again.", from: "destination",
		do: func(a *admin.Admin, v *view) error { return a.Resume(v.named("name")) }},
	"unsubscribe": {Title: "Delete the subscription", Effect: "Its messages go with it.", Destroys: true,
		from: "messages", next: "subscriptions", notice: "The subscription was deleted.", stake: messagesAtStake,
		do: func(a *admin.Admin, v *view) error {
			return a.DeleteSubscription(v.Get("client"), v.Get("subscription"))
		}},
	"disconnect": {Title: "Close the connection", Effect: "Its open transactions roll back. The client may connect again.", Destroys: true,
		from: "connections", notice: "The connection was closed.", stake: connectionAtStake, do: byID((*admin.Admin).CloseConnection)},
	"unschedule": {Title: "Delete the job", Effect: "Its message will never be delivered again.", Destroys: true,
		from: "jobs", notice: "The job was deleted.", stake: jobAtStake, do: byID((*admin.Admin).RemoveJob)},
	"commit": {Title: "Commit the transaction", Effect: overruling, Destroys: true,
		from: "transactions", notice: "The transaction was committed.", stake: transactionAtStake, do: byID((*admin.Admin).CommitTransaction)},
	"roll-back": {Title: "Roll the transaction back", Effect: overruling, Destroys: true,
		from: "transactions", notice: "The transaction was rolled back.", stake: transactionAtStake, do: byID((*admin.Admin).RollBackTransaction)},
	"add-member": {Title: "Add a replica", Effect: "It gets a copy of the store.", Asks: field{"id", "Address", "tcp://host:61619"},
		from: "overview", notice: "The replica was added.",
		do: func(a *admin.Admin, v *view) error {
			return a.AddMember(v.request.Context(), v.Get("id"))
		}},
	"remove-member": {Title: "Remove the replica", Effect: "Messages are then confirmed by a majority of the others.", Destroys: true,
		from: "overview", notice: "The replica was removed.", stake: memberAtStake,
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
	case v.Get("action") == "replay":
		return admin.Selection{IDs: v.IDs(), Selector: v.Get("selector")}, nil
	case v.Get("scope") == "all":
		which := v.Search()
		which.All = which.Selector == "" && which.Text == "" && which.Cause == "" && which.Origin == ""
		return which, nil
	case v.Get("id") == "":
		return admin.Selection{}, invalid("no message is ticked")
	}
	return admin.Selection{IDs: v.query["id"]}, nil
}

// place returns the address of a page before or after an action, which is about its subject if the page takes one.
func (v *view) place(page string, pairs ...any) template.URL {
	switch page {
	case "messages", "jobs":
		return v.Within(page, pairs...)
	case "message":
		return v.Within(page, append(pairs, "id", v.Get("id"))...)
	case "destination", "dead-letters", "send":
		return v.Of(page, pairs...)
	case "connection":
		return link(page, "connection", v.Get("id"))
	case "destinations":
		return link(page, append(pairs, "filter", v.Get("filter"), "kind", v.Get("kind"), "unhealthy", v.Get("unhealthy"),
			"sort", v.Get("sort"), "offset", v.Get("offset"))...)
	}
	return link(page, pairs...)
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
	next, err := c.submit(v, a)
	if err == nil {
		redirect(w, next)
		return nil
	}
	if errors.Is(err, admin.ErrDenied) && (v.User.Unintended || !v.CanAct()) {
		return err
	}
	status, text := c.explain(err)
	v.Page, v.Problem = "confirm", text
	if a.hasOwnPage() {
		v.Page = a.from
	}
	return c.show(w, v, status)
}

// submit returns the address of the result. Only a tool may act without a form's token, as it repeats nothing by accident.
func (c *Console) submit(v *view, a action) (template.URL, error) {
	hasToken := v.Get("once") != ""
	switch {
	case v.User.Unintended: // Package admin refuses it, and records that.
		return c.carryOut(v, a)
	case !hasToken && access.IsBrowser(v.request):
		return "", refusal{http.StatusConflict, "the form was out of date, so nothing was done. Check this one, and press its button"}
	case !hasToken:
		return c.carryOut(v, a)
	}
	next, repeated, err := c.forms.once(v.formKey(), func() (template.URL, error) { return c.carryOut(v, a) })
	if repeated {
		next += template.URL("&again=" + strconv.FormatInt(time.Now().Unix(), 10))
	}
	return next, err
}

func (c *Console) carryOut(v *view, a action) (template.URL, error) {
	if a.names != "" {
		name := v.trim(a.names)
		unknown := v.unknownTargets(name)
		// A slip of the finger would otherwise take the messages to where no consumer looks.
		if a.sends && len(unknown) > 0 && v.Get("once") != "" && v.Get("create") != name.String() {
			v.query.Set("create", name.String())
			return "", refusal{http.StatusConflict, strings.Join(unknown, " and ") + " does not exist. Correct the name, or press the button again to create it"}
		}
	}
	if a.work != nil {
		return c.startTask(v, a)
	}
	err := a.do(v.admin, v)
	return v.place(cmp.Or(a.next, a.from), "done", cmp.Or(v.outcome, v.Get("action")), "at", time.Now().Unix()), err
}

func send(a *admin.Admin, v *view) error {
	// Browsers end each line of a form's text with CRLF.
	lines := func(name string) string { return strings.ReplaceAll(v.Get(name), "\r\n", "\n") }
	draft := admin.Draft{Text: lines("body"), NonPersistent: v.Get("transient") != "", CorrelationID: v.Get("correlation"),
		ReplyTo: v.trim("reply").String(), Type: v.Get("type"), GroupID: v.Get("group")}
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
	draft.TimeToLiveMillis, badLife = millis("time to live", v.Get("life"))
	draft.DelayMillis, badDelay = millis("delay", v.Get("delay"))
	if err := cmp.Or(badLife, badDelay); err != nil {
		return err
	}
	to := v.named("name")
	if _, err := a.Send(to, draft); err != nil {
		return err
	}
	if draft.DelayMillis > 0 {
		v.outcome = "scheduled"
	} else if v.hasNoSubscriber(to) {
		v.outcome = "no-subscriber"
	}
	return nil
}

// outcomes are the notices for a send that has put its message in no backlog.
var outcomes = map[string]string{
	"scheduled":     "The message is scheduled, and arrives after its delay.",
	"no-subscriber": "The message was sent, but nobody got it: the topic has no subscriber.",
}

func (v *view) hasNoSubscriber(name destination.Name) bool {
	if !name.Kind.IsTopic() || name.IsComposite() {
		return false
	}
	why, _ := v.admin.Why(v.request.Context(), name) // Without findings, the usual notice is shown.
	return slices.ContainsFunc(why.Findings, func(f admin.Finding) bool { return f.Code == "no-subscriber" })
}

func millis(label, text string) (int64, error) {
	d, err := time.ParseDuration(cmp.Or(strings.ReplaceAll(text, " ", ""), "0"))
	if err != nil || d != 0 && d < time.Millisecond {
		return 0, invalid("the %s %q is not a time such as 500ms, 30s or 2h", label, text)
	}
	return d.Milliseconds(), nil
}
