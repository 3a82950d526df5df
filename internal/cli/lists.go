package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/web"
)

// listing adds the flags that narrow and order a list.
func (o *operator) listing(l *web.Listing) *operator {
	o.Flags().StringVar(&l.Filter, "filter", "", "list only those with this `text` in a name, id or address")
	o.Flags().StringVar(&l.Sort, "sort", "", "order by this `field` of the JSON output")
	o.Flags().BoolVar(&l.Descending, "descending", false, "reverse the order")
	o.Flags().IntVar(&l.Limit, "limit", 0, "list at most `N` (default: all)")
	return o
}

// list prints a table of what the broker lists under a path, which also names the items.
func list[T any](o *operator, path string, input any, titles string, cells func(T) []any) error {
	return report(o, path, input, func(s *sheet, found admin.List[T]) {
		if len(found.Items) == 0 {
			s.line("No %s.", strings.TrimPrefix(path, "/"))
			return
		}
		s.header(titles)
		for _, item := range found.Items {
			s.row(cells(item)...)
		}
		if more := found.Total - len(found.Items); more > 0 {
			s.line("… and %s more.", cellText(more))
		}
	})
}

// fullName writes a DEST argument with its prefix.
func fullName(argument string) string { return destination.Parse(argument, destination.Queue).String() }

func destinationsCommand() *operator {
	var input web.DestinationListing
	command := operate("destinations", "List, create or delete queues and topics", cobra.NoArgs, func(o *operator, _ []string) error {
		return list(o, "/destinations", input, "NAME,KIND,SIZE,IN FLIGHT,CONSUMERS,ENQUEUED,DEQUEUED,NOTES", func(d admin.Destination) []any {
			return []any{d.Name, d.Kind, d.Size, d.InFlight, d.Consumers, d.Enqueued, d.Dequeued,
				notes(when(d.Paused, "paused"), when(d.DeadLetters, "dead letters"))}
		})
	}).listing(&input.Listing)
	command.Flags().StringVar(&input.Kind, "kind", "", "list only one `kind`: queue, topic, temp-queue or temp-topic")
	return command.with(
		operate("create DEST", "Create a queue, or a topic://NAME", cobra.ExactArgs(1), func(o *operator, given []string) error {
			return o.change("/destinations/create", web.Target{Destination: given[0]}, fullName(given[0])+" exists.")
		}),
		operate("delete DEST", "Delete a destination with its messages", cobra.ExactArgs(1), func(o *operator, given []string) error {
			target, name := web.Target{Destination: given[0]}, fullName(given[0])
			d, err := get[admin.Destination](o, "/destinations/show", target)
			if err != nil {
				return err
			}
			return o.destroy("Delete "+name+" with "+when(d.Kind == "topic", "its durable subscriptions and ")+counted(d.Size, "message")+"?",
				"/destinations/delete", target, "Deleted "+name+".")
		}).destroying().completing(anyDestination),
	)
}

func pauseCommand() *operator {
	return operate("pause QUEUE", "Stop a queue's dispatch; sending goes on", cobra.ExactArgs(1), func(o *operator, given []string) error {
		return o.change("/destinations/pause", web.Target{Destination: given[0]}, "Paused "+fullName(given[0])+".")
	}).completing(aQueue)
}

func resumeCommand() *operator {
	return operate("resume QUEUE", "Start a paused queue's dispatch again", cobra.ExactArgs(1), func(o *operator, given []string) error {
		return o.change("/destinations/resume", web.Target{Destination: given[0]}, "Resumed "+fullName(given[0])+".")
	}).completing(aQueue)
}

func connectionsCommand() *operator {
	var input web.Listing
	return operate("connections", "List or close connections", cobra.NoArgs, func(o *operator, _ []string) error {
		return list(o, "/connections", input, "ID,CLIENT ID,USER,ADDRESS,PROTOCOL,CONSUMERS,SINCE,NOTES", func(c admin.Connection) []any {
			return []any{c.ID, when(c.ClientID != c.ID, c.ClientID), c.User, c.Address, c.Protocol, c.Consumers, c.Since, when(c.Blocked, "blocked")}
		})
	}).listing(&input).with(
		operate("close ID", "Disconnect a client", cobra.ExactArgs(1), func(o *operator, given []string) error {
			return o.change("/connections/close", web.Item{ID: given[0]}, "Closed "+given[0]+".")
		}),
	)
}

// clientsCommand lists the consumers or producers of the broker, of a destination or of a connection.
func clientsCommand[T any](name, titles string, cells func(T) []any) *operator {
	var input web.ClientListing
	command := operate(name+" [DEST]", "List "+name, cobra.MaximumNArgs(1), func(o *operator, given []string) error {
		input.Destination = strings.Join(given, "")
		return list(o, "/"+name, input, titles, cells)
	}).listing(&input.Listing).completing(anyDestination)
	command.Flags().BoolVar(&input.Unhealthy, "unhealthy", false, "list only those that are blocked, slow or stalled")
	command.Flags().StringVar(&input.Connection, "connection", "", "list only those of the connection with this `id`")
	return command
}

func consumersCommand() *operator {
	return clientsCommand("consumers", "ID,DESTINATION,ADDRESS,PREFETCH,IN FLIGHT,DEQUEUED,NOTES", func(c admin.Consumer) []any {
		return []any{c.ID, c.Destination, c.Address, c.Prefetch, c.InFlight, c.Dequeued, notes(when(c.Slow, "slow"), when(c.Stalled, "stalled"),
			when(c.Exclusive, "exclusive"),
			when(c.Browser, "browser"), when(c.Subscription != "", "subscription "+c.Subscription), when(c.Selector != "", "selector "+clip(c.Selector)))}
	})
}

func producersCommand() *operator {
	return clientsCommand("producers", "ID,DESTINATION,USER,ADDRESS,NOTES", func(p admin.Producer) []any {
		return []any{p.ID, p.Destination, p.User, p.Address, when(p.Blocked, "blocked")}
	})
}

func subscriptionsCommand() *operator {
	var (
		input   web.SubscriptionListing
		durable web.Durable
	)
	remove := operate("delete NAME", "Delete a durable subscription with its messages", cobra.ExactArgs(1), func(o *operator, given []string) error {
		durable.Subscription = given[0]
		name := subscriptionName(durable.ClientID, durable.Subscription)
		return o.destroy("Delete "+name+" with its messages?", "/subscriptions/delete", durable, "Deleted "+name+".")
	}).destroying()
	remove.Flags().StringVar(&durable.ClientID, "client-id", "", "the subscription's client `id`, unless all clients share it")
	command := operate("subscriptions", "List or delete durable subscriptions", cobra.NoArgs, func(o *operator, _ []string) error {
		return list(o, "/subscriptions", input, "CLIENT ID,NAME,TOPIC,ACTIVE,SIZE,DEQUEUED,SELECTOR", func(s admin.Subscription) []any {
			return []any{s.ClientID, s.Name, s.Destination, s.Active, s.Size, s.Dequeued, clip(s.Selector)}
		})
	}).listing(&input.Listing)
	return command.with(remove)
}

func subscriptionName(clientID, name string) string {
	return "subscription " + name + when(clientID != "", " of "+clientID)
}

func transactionsCommand() *operator {
	var input web.Listing
	decide := func(name, verb, done string) *operator {
		return operate(name+" ID", verb+" a prepared transaction in place of its transaction manager", cobra.ExactArgs(1),
			func(o *operator, given []string) error {
				return o.destroy(verb+" "+given[0]+", whatever its transaction manager has decided?",
					"/transactions/"+name, web.Item{ID: given[0]}, done+" "+given[0]+".")
			}).destroying()
	}
	return operate("transactions", "List or decide prepared XA transactions", cobra.NoArgs, func(o *operator, _ []string) error {
		return list(o, "/transactions", input, "ID,SENDS,ACKS,DESTINATIONS", func(t admin.Transaction) []any {
			sends := fmt.Sprint(t.Sends)
			if t.Damaged > 0 {
				sends += fmt.Sprintf(" and %d damaged", t.Damaged)
			}
			return []any{t.ID, sends, t.Acks, clip(strings.Join(t.Destinations, ", "))}
		})
	}).listing(&input).with(decide("commit", "Commit", "Committed"), decide("rollback", "Roll back", "Rolled back"))
}
