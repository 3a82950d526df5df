package console

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// fact is a line of a confirmation, which says what is at stake.
type fact struct{ Label, Text string }

func (c *Console) confirm(v *view) error {
	a, err := v.action()
	if err := cmp.Or(c.mayAct(v), err); err != nil {
		return err
	}
	if a.hasOwnPage() {
		return invalid("this action has a page of its own")
	}
	origin := a.from
	if slices.Contains([]string{"destination", "messages", "message", "dead-letters", "connection"}, v.Get("from")) {
		origin = v.Get("from")
	}
	v.Title, v.Data["Action"], v.Data["Back"], v.Data["Which"], v.Data["Facts"] = a.Title, a, v.place(origin), nil, nil
	if a.work != nil {
		which, err := v.selection()
		if err != nil {
			return c.askForTicks(v)
		}
		v.Data["Which"] = which
		if a.from != "trace" { // History is no backlog.
			a.stake = messagesAtStake
		}
	}
	// Asking for what the user may not see would be audited as a refusal.
	if a.stake == nil || a.work != nil && !v.May("browse") || v.Get("name") != "" && !v.admin.May(admin.See, v.named("name")) {
		return nil
	}
	v.Data["Facts"], err = a.stake(v)
	if v.Problem != "" || errors.Is(err, admin.ErrDenied) {
		return nil // The form has to show why it failed, and a user may be allowed to act on what it cannot read.
	}
	return err
}

// askForTicks shows the list again, as it was.
func (c *Console) askForTicks(v *view) error {
	v.query.Del("action")
	v.query.Del("scope")
	v.Page, v.Section, v.Problem = "messages", "destinations", ""
	v.Warning = "No message is ticked. Tick some, or choose all in the list beside the buttons."
	return c.messages(v)
}

func messagesAtStake(v *view) ([]fact, error) {
	which, _ := v.selection() // It is all that a subscription has, if it is not work on messages.
	n, err := v.admin.Count(v.request.Context(), v.backlog(), which)
	if err != nil {
		return nil, err
	}
	amount := fmt.Sprintf("%s, of the %s that it holds", count(n.Waiting, "message"), number(n.Total))
	if n.Partial {
		amount = fmt.Sprintf("At least %s. Only the first %s could be searched in time", amount, number(n.Scanned))
	}
	facts := []fact{{"Affects", amount}}
	if n.InFlight > 0 {
		facts = append(facts, fact{"Leaves", count(n.InFlight, "message") + " in flight to consumers"})
	}
	return facts, nil
}

func destinationAtStake(v *view) ([]fact, error) {
	name := v.named("name")
	d, err := v.admin.Destination(name)
	if err != nil {
		return nil, err
	}
	facts := []fact{{"Holds", count(d.Size, "message")}}
	if d.Consumers > 0 {
		facts = append(facts, fact{"In use by", count(d.Consumers, "consumer") + ". It cannot be deleted while it has any"})
	}
	if name.Kind != destination.Topic {
		return facts, nil
	}
	subscriptions, err := v.admin.Subscriptions(admin.Query{Destination: name})
	own := slices.DeleteFunc(subscriptions.Items, func(s admin.Subscription) bool { return s.Destination != name.String() })
	return append(facts, fact{"Also deletes", count(len(own), "durable subscription")}), err
}

func connectionAtStake(v *view) ([]fact, error) {
	connection, err := v.connection(v.Get("id"))
	if err != nil {
		return nil, err
	}
	consumers, err := v.admin.Consumers(admin.Query{Connection: connection.ID})
	var inFlight int64
	for _, consumer := range consumers.Items {
		inFlight += consumer.InFlight
	}
	return []fact{
		{"Client", connection.ClientID}, {"User", cmp.Or(connection.User, "none")}, {"From", connection.Address + ", by " + connection.Protocol},
		{"Has", count(connection.Consumers, "consumer") + " and " + count(connection.Producers, "producer")},
		{"Unacknowledged", count(inFlight, "message")},
	}, err
}

func jobAtStake(v *view) ([]fact, error) {
	job, err := v.admin.Job(v.Get("id"))
	if err != nil {
		return nil, err
	}
	deliveries := number(job.Repeats + 1)
	if job.Repeats < 0 || job.Cron != "" {
		deliveries = "without end"
	}
	m := job.Message
	return []fact{
		{"To", m.Destination}, {"Due", moment(job.Due) + ", " + relative(job.Due)}, {"Deliveries", deliveries},
		{"Body", cmp.Or(m.Error, m.Body.Text, m.Body.Kind+", "+size(m.Body.Bytes))},
	}, nil
}

func transactionAtStake(v *view) ([]fact, error) {
	found, err := v.admin.Transactions(admin.Query{Filter: v.Get("id"), Limit: 1})
	if err != nil {
		return nil, err
	}
	if found.Total == 0 || found.Items[0].ID != v.Get("id") {
		return nil, gone("this transaction is no longer in doubt")
	}
	tx := found.Items[0]
	return []fact{
		{"Sends", count(tx.Sends+tx.Damaged, "message")}, {"Acknowledges", count(tx.Acks, "message")}, {"In", strings.Join(tx.Destinations, "\n")},
	}, nil
}

func memberAtStake(v *view) ([]fact, error) {
	cluster, err := v.admin.Cluster()
	var facts []fact
	voters, reachable := 0, 0
	for _, m := range cluster.Members {
		switch {
		case m.Address == v.Get("id") && m.Self:
			facts = append(facts, fact{"Failover", "This is the master. Its clients are disconnected, and wait until another replica has taken over."})
		case m.Address != v.Get("id") && m.Voting:
			voters++
			if m.Self || m.Reachable {
				reachable++
			}
		}
	}
	return append(facts, fact{"Leaves", fmt.Sprintf("%s, %d of them reachable", count(voters, "voting replica"), reachable)}), err
}

// Names lists the destinations to offer in a field, the busiest first.
func (v *view) Names() (names []string) {
	const offered = 1000
	found, _ := v.admin.Destinations(admin.Query{Sort: "enqueued", Descending: true, Limit: offered}) // The field works without them.
	for _, d := range found.Items {
		if name := d.FullName(); name.Kind == destination.Queue {
			names = append(names, d.Name)
		} else if name.Kind == destination.Topic {
			names = append(names, name.String())
		}
	}
	return names
}

// unknownTargets lists the destinations that sending to a name would create.
func (v *view) unknownTargets(name destination.Name) (unknown []string) {
	members, _ := name.Members() // The action says what is wrong with a name.
	for _, member := range members {
		if member.Check() != nil || member.IsPattern() || member.Kind.IsTemporary() || !v.admin.May(admin.Send, member) {
			return nil
		}
		if _, err := v.admin.Destination(member); errors.Is(err, admin.ErrNotFound) {
			unknown = append(unknown, member.String())
		}
	}
	return unknown
}
