package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

const descriptionPath = "/openapi.json"

// routes is the whole API. Names go in the query or the body, since a path cannot hold every one of them.
func routes(a *admin.Admin) (all []route) {
	describe := reading(descriptionPath, "Describe this API", func(call, Nothing) (object, error) { return openAPI(all), nil })
	all = slices.Concat(brokerRoutes(a), destinationRoutes(a), clientRoutes(a), messageRoutes(a), heldRoutes(a), []route{describe})
	return all
}

func brokerRoutes(a *admin.Admin) []route {
	backupName := func() string { return "godwit-" + a.Name() + time.Now().UTC().Format("-20060102-150405") + ".backup" }
	return []route{
		reading("/overview", "Describe the broker, also on a standby",
			func(call, Nothing) (admin.Overview, error) { return a.Overview(), nil }),
		reading("/health", "List the broker's problems, also on a standby",
			func(call, Nothing) (admin.Health, error) { return a.Health(), nil }),
		reading("/history", "Get the last ten minutes of rates, depth and usage",
			func(_ call, in Past) (admin.History, error) {
				return a.History(nameOf(in.Destination), time.UnixMilli(in.AfterMillis))
			}),
		reading("/disk", "List what holds the store's space",
			func(c call, _ Nothing) (admin.Disk, error) { return a.Disk(c) }),
		download(BackupPath, "Download a consistent copy of the store", backupName, a.Backup),
		reading("/members", "List the members of a replicated store, also on a standby",
			func(call, Nothing) (admin.Cluster, error) { return a.Cluster(), nil }),
		changing("/members/add", "Add a member to a replicated store",
			func(c call, in Replica) error { return a.AddMember(c, c.who, in.Address) }),
		changing("/members/remove", "Remove a member from a replicated store",
			func(c call, in Replica) error { return a.RemoveMember(c, c.who, in.Address) }),
	}
}

func destinationRoutes(a *admin.Admin) []route {
	return []route{
		reading("/destinations", "List queues and topics",
			func(_ call, in DestinationListing) (admin.List[admin.Destination], error) {
				q, err := in.query()
				if err != nil {
					return admin.List[admin.Destination]{}, err
				}
				return a.Destinations(q)
			}),
		reading("/destinations/show", "Describe one destination",
			func(_ call, in Target) (admin.Destination, error) { return a.Destination(nameOf(in.Destination)) }),
		reading("/destinations/why", "Explain why a destination's messages are not moving",
			func(c call, in Target) (admin.Explanation, error) { return a.Why(c, nameOf(in.Destination)) }),
		changing("/destinations/create", "Make a queue or a topic, unless it exists",
			func(c call, in Target) error { return a.CreateDestination(c.who, nameOf(in.Destination)) }),
		changing("/destinations/delete", "Delete a destination that has no consumers, with its messages",
			func(c call, in Target) error { return a.DeleteDestination(c.who, nameOf(in.Destination)) }),
		changing("/destinations/pause", "Stop a queue's dispatch",
			func(c call, in Target) error { return a.Pause(c.who, nameOf(in.Destination)) }),
		changing("/destinations/resume", "Start a paused queue's dispatch again",
			func(c call, in Target) error { return a.Resume(c.who, nameOf(in.Destination)) }),
	}
}

func clientRoutes(a *admin.Admin) []route {
	return []route{
		reading("/connections", "List connections",
			func(_ call, in Listing) (admin.List[admin.Connection], error) { return a.Connections(in.query()) }),
		changing("/connections/close", "Disconnect a client",
			func(c call, in Item) error { return a.CloseConnection(c.who, in.ID) }),
		reading("/bridges", "List the bridges to and from other brokers",
			func(_ call, in Listing) (admin.List[admin.Bridge], error) { return a.Bridges(in.query()) }),
		reading("/consumers", "List consumers",
			func(_ call, in ClientListing) (admin.List[admin.Consumer], error) { return a.Consumers(in.query()) }),
		reading("/producers", "List producers",
			func(_ call, in ClientListing) (admin.List[admin.Producer], error) { return a.Producers(in.query()) }),
		reading("/subscriptions", "List durable subscriptions",
			func(_ call, in SubscriptionListing) (admin.List[admin.Subscription], error) {
				return a.Subscriptions(in.query())
			}),
		changing("/subscriptions/delete", "Delete a durable subscription that is offline, with its messages",
			func(c call, in Durable) error { return a.DeleteSubscription(c.who, in.ClientID, in.Subscription) }),
	}
}

func messageRoutes(a *admin.Admin) []route {
	type report = func(admin.Progress)
	return []route{
		reading("/messages", "Browse a page of a queue or a durable subscription",
			func(c call, in Browsing) (admin.Page[admin.Message], error) {
				return a.Browse(c, in.named(), in.query())
			}),
		reading("/messages/show", "Get one message",
			func(c call, in Lookup) (admin.Message, error) { return a.Message(c, in.named(), in.ID, in.BodyBytes) }),
		answering(http.MethodPost, "/messages/send", "Send a message",
			func(c call, in Sending) (Item, error) {
				id, err := a.Send(c.who, nameOf(in.Destination), in.Draft)
				return Item{id}, err
			}),
		lasting("/messages/move", "Move the selected messages to another destination",
			func(c call, in Transfer, r report) (admin.Progress, error) {
				return a.Move(c, c.who, in.named(), in.Selection, nameOf(in.To), r)
			}),
		lasting("/messages/copy", "Copy the selected messages to a destination",
			func(c call, in Transfer, r report) (admin.Progress, error) {
				return a.Copy(c, c.who, in.named(), in.Selection, nameOf(in.To), r)
			}),
		lasting("/messages/delete", "Delete the selected messages",
			func(c call, in Choice, r report) (admin.Progress, error) {
				return a.Delete(c, c.who, in.named(), in.Selection, r)
			}),
		lasting("/messages/purge", "Delete all the messages that wait",
			func(c call, in Backlog, r report) (admin.Progress, error) { return a.Purge(c, c.who, in.named(), r) }),
		reading("/dead-letters", "Group the messages of a dead-letter queue by cause and origin",
			func(c call, in Backlog) (admin.DeadLetters, error) { return a.DeadLetters(c, in.named()) }),
		lasting("/dead-letters/retry", "Return the selected dead letters to where they died",
			func(c call, in Choice, r report) (admin.Progress, error) {
				return a.Retry(c, c.who, in.named(), in.Selection, r)
			}),
	}
}

// heldRoutes are for the messages that are in no queue yet.
func heldRoutes(a *admin.Admin) []route {
	return []route{
		reading("/jobs", "Get a page of the scheduled jobs, the next due first",
			func(c call, in Paging) (admin.Page[admin.Job], error) { return a.Jobs(c, in.query()) }),
		changing("/jobs/delete", "Delete a scheduled job",
			func(c call, in Item) error { return a.RemoveJob(c.who, in.ID) }),
		reading("/transactions", "List prepared XA transactions",
			func(_ call, in Listing) (admin.List[admin.Transaction], error) { return a.Transactions(in.query()) }),
		changing("/transactions/commit", "Commit a prepared transaction in place of its transaction manager",
			func(c call, in Item) error { return a.CommitTransaction(c.who, in.ID) }),
		changing("/transactions/rollback", "Roll back a prepared transaction in place of its transaction manager",
			func(c call, in Item) error { return a.RollBackTransaction(c.who, in.ID) }),
	}
}
