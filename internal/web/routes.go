package web

import (
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

const descriptionPath = "/openapi.json"

// routes is the whole API. Names go in the query or the body, since a path cannot hold every one of them.
func routes() (all []route) {
	describe := reading(descriptionPath, "Describe this API", func(call, Nothing) (object, error) { return openAPI(all), nil })
	all = slices.Concat(brokerRoutes(), destinationRoutes(), clientRoutes(), messageRoutes(), historyRoutes(), heldRoutes(), connectorRoutes(), mirrorRoutes(), []route{describe})
	return all
}

func brokerRoutes() []route {
	backupName := func(c call) string {
		return "godwit-" + c.Name() + time.Now().UTC().Format("-20060102-150405") + ".backup"
	}
	return []route{
		reading("/overview", "Describe the broker, also on a standby",
			func(c call, _ Nothing) (admin.Overview, error) { return c.Overview(), nil }),
		reading("/health", "List the broker's problems, also on a standby",
			func(c call, _ Nothing) (admin.Health, error) { return c.Health(), nil }),
		reading("/history", "Get the last ten minutes of rates, depth and usage",
			func(c call, in Past) (admin.History, error) {
				return c.History(nameOf(in.Destination), time.UnixMilli(in.AfterMillis))
			}),
		reading("/disk", "List what holds the store's space",
			func(c call, _ Nothing) (admin.Disk, error) { return c.Disk() }),
		reading("/shares", "List the use of store quotas, and of the limits of users and groups",
			func(c call, _ Nothing) (admin.Shares, error) { return c.Shares() }),
		changing("/statistics/reset", "Zero the counts of one thing, or of the whole broker",
			func(c call, in admin.Counted) error { return c.ResetStatistics(in) }),
		changing("/stop", "Stop the master, as SIGTERM does",
			func(c call, _ Nothing) error { return c.Stop() }),
		answering(http.MethodPost, "/stop/gracefully", "Stop some connectors, and the master once some queues are empty",
			func(c call, in admin.Draining) (Stopping, error) {
				stopping, err := c.StopGracefully(c, in)
				return Stopping{stopping}, err
			}),
		changing("/restart", "Stop the master, and start it with its configuration as that is now",
			func(c call, _ Nothing) error { return c.Restart(c) }),
		changing("/tidy", "Give unused memory back to the system",
			func(c call, _ Nothing) error { return c.Tidy() }),
		changing("/limits/set", "Change the broker's limits until the next reload",
			func(c call, in admin.LimitsChange) error { return c.ChangeLimits(in) }),
		download(BackupPath, "Download a consistent copy of the store", backupName,
			func(c call, to io.Writer) error { return c.Backup(c, to) }),
		reading("/members", "List the members of a replicated store, also on a standby",
			func(c call, _ Nothing) (admin.Cluster, error) { return c.Cluster() }),
		changing("/members/add", "Add a member to a replicated store",
			func(c call, in Replica) error { return c.AddMember(c, in.Address) }),
		changing("/members/remove", "Remove a member from a replicated store",
			func(c call, in Replica) error { return c.RemoveMember(c, in.Address) }),
	}
}

func destinationRoutes() []route {
	return []route{
		reading("/destinations", "List queues and topics",
			func(c call, in DestinationListing) (admin.List[admin.Destination], error) {
				q, err := in.query()
				if err != nil {
					return admin.List[admin.Destination]{}, err
				}
				return c.Destinations(q)
			}),
		reading("/destinations/stuck", "List the destinations whose messages are not moving",
			func(c call, in Listing) (admin.List[admin.Destination], error) { return c.Stuck(c, in.query()) }),
		reading("/destinations/show", "Describe one destination",
			func(c call, in Target) (admin.Destination, error) { return c.Destination(nameOf(in.Destination)) }),
		reading("/destinations/why", "Explain why a destination's messages are not moving",
			func(c call, in Target) (admin.Explanation, error) { return c.Why(c, nameOf(in.Destination)) }),
		reading("/destinations/groups", "List the consumers of a queue's message groups",
			func(c call, in Target) (admin.MessageGroups, error) { return c.MessageGroups(nameOf(in.Destination)) }),
		changing("/destinations/groups/free", "Let message groups go to any consumer",
			func(c call, in Groups) error { return c.FreeMessageGroups(nameOf(in.Destination), in.Groups...) }),
		changing("/destinations/create", "Make a queue or a topic, unless it exists",
			func(c call, in Target) error { return c.CreateDestination(c.Trimmed(in.Destination)) }),
		changing("/destinations/delete", "Delete a destination that has no consumers, with its messages",
			func(c call, in Target) error { return c.DeleteDestination(nameOf(in.Destination)) }),
		changing("/destinations/pause", "Stop a queue's dispatch",
			func(c call, in Target) error { return c.Pause(nameOf(in.Destination)) }),
		changing("/destinations/resume", "Start a paused queue's dispatch again",
			func(c call, in Target) error { return c.Resume(nameOf(in.Destination)) }),
		changing("/destinations/set", "Change one destination's settings until the next reload",
			func(c call, in Adjusting) error { return c.ChangePolicy(nameOf(in.Destination), in.PolicyChange) }),
	}
}

func clientRoutes() []route {
	return []route{
		reading("/connections", "List connections",
			func(c call, in ConnectionListing) (admin.List[admin.Connection], error) {
				return c.Connections(in.query())
			}),
		changing("/connections/close", "Disconnect a client",
			func(c call, in Item) error { return c.CloseConnection(in.ID) }),
		reading("/bridges", "List the bridges to and from other brokers",
			func(c call, in BridgeListing) (admin.List[admin.Bridge], error) { return c.Bridges(in.query()) }),
		reading("/consumers", "List consumers",
			func(c call, in ClientListing) (admin.List[admin.Consumer], error) { return c.Consumers(in.query()) }),
		changing("/consumers/close", "Close a consumer",
			func(c call, in Item) error { return c.CloseConsumer(in.ID) }),
		reading("/slow-strategies", "List the strategies against slow consumers, with the consumers that are slow",
			func(c call, in Listing) (admin.List[admin.SlowStrategy], error) { return c.SlowStrategies(in.query()) }),
		changing("/slow-strategies/set", "Change such a strategy until the next reload",
			func(c call, in admin.SlowChange) error { return c.ChangeSlowStrategy(in) }),
		reading("/producers", "List producers",
			func(c call, in ClientListing) (admin.List[admin.Producer], error) { return c.Producers(in.query()) }),
		reading("/subscriptions", "List durable subscriptions",
			func(c call, in SubscriptionListing) (admin.List[admin.Subscription], error) {
				return c.Subscriptions(in.query())
			}),
		changing("/subscriptions/create", "Make a durable subscription for a client that has yet to connect",
			func(c call, in admin.NewSubscription) error { return c.CreateSubscription(in) }),
		changing("/subscriptions/delete", "Delete a durable subscription that is offline, with its messages",
			func(c call, in Durable) error { return c.DeleteSubscription(in.ClientID, in.Subscription) }),
	}
}

func connectorRoutes() []route {
	return []route{
		reading("/connectors", "List the connectors",
			func(c call, in Listing) (admin.List[admin.Connector], error) { return c.Connectors(in.query()) }),
		changing("/connectors/stop", "Disconnect a connector's clients, and turn new ones away",
			func(c call, in Named) error { return c.StopConnector(in.Name) }),
		changing("/connectors/start", "Let clients in by a stopped connector again",
			func(c call, in Named) error { return c.StartConnector(in.Name) }),
		answering(http.MethodPost, "/connectors/add", "Open a further connector until the next restart",
			func(c call, in Address) (Named, error) {
				name, err := c.AddConnector(in.URI)
				return Named{name}, err
			}),
		changing("/connectors/remove", "Close a connector until the next restart",
			func(c call, in Named) error { return c.RemoveConnector(in.Name) }),
		reading("/network-connectors", "List the settings of the network connectors",
			func(c call, in Listing) (admin.List[admin.NetworkConnector], error) {
				return c.NetworkConnectors(in.query())
			}),
		answering(http.MethodPost, "/network-connectors/add", "Dial further brokers until the next restart",
			func(c call, in Address) (Named, error) {
				name, err := c.AddNetworkConnector(in.URI)
				return Named{name}, err
			}),
		changing("/network-connectors/remove", "Do without a network connector until the next restart",
			func(c call, in Named) error { return c.RemoveNetworkConnector(in.Name) }),
		changing("/network-connectors/stop", "End a network connector's bridges",
			func(c call, in Named) error { return c.StopNetworkConnector(in.Name) }),
		changing("/network-connectors/start", "Have a stopped network connector dial again",
			func(c call, in Named) error { return c.StartNetworkConnector(in.Name) }),
		changing("/network-connectors/set", "Change a network connector until the next restart",
			func(c call, in admin.NetworkChange) error { return c.ChangeNetworkConnector(in) }),
		changing("/bridges/stop", "End one bridge",
			func(c call, in admin.BridgeName) error { return c.StopBridge(in) }),
	}
}

func messageRoutes() []route {
	type report = func(admin.Progress)
	return []route{
		reading("/messages", "Browse a page of a queue or a durable subscription",
			func(c call, in Browsing) (admin.Page[admin.Message], error) {
				return c.Browse(c, in.named(), in.query())
			}),
		reading("/messages/count", "Count the messages that a move, a copy or a deletion would find",
			func(c call, in Counting) (admin.Count, error) {
				return c.Count(c, in.named(), admin.Selection{Selector: in.Selector, Text: in.Text, Cause: in.Cause, Origin: in.Origin})
			}),
		reading("/messages/show", "Get one message",
			func(c call, in Lookup) (admin.Message, error) { return c.Message(c, in.named(), in.ID, in.BodyBytes) }),
		answering(http.MethodPost, "/messages/send", "Send a message",
			func(c call, in Sending) (Item, error) {
				id, err := c.Send(c.Trimmed(in.Destination), in.Draft)
				return Item{id}, err
			}),
		lasting("/messages/move", "Move the selected messages to another destination",
			func(c call, in Transfer, r report) (admin.Progress, error) {
				return c.Move(c, in.named(), in.Selection, c.Trimmed(in.To), r)
			}),
		lasting("/messages/copy", "Copy the selected messages to a destination",
			func(c call, in Transfer, r report) (admin.Progress, error) {
				return c.Copy(c, in.named(), in.Selection, c.Trimmed(in.To), r)
			}),
		lasting("/messages/delete", "Delete the selected messages",
			func(c call, in Choice, r report) (admin.Progress, error) {
				return c.Delete(c, in.named(), in.Selection, r)
			}),
		lasting("/messages/purge", "Delete all the messages that wait",
			func(c call, in Backlog, r report) (admin.Progress, error) { return c.Purge(c, in.named(), r) }),
		reading("/dead-letters", "Group the messages of a dead-letter queue by cause and origin",
			func(c call, in Backlog) (admin.DeadLetters, error) { return c.DeadLetters(c, in.named()) }),
		lasting("/dead-letters/retry", "Return the selected dead letters to where they died",
			func(c call, in Choice, r report) (admin.Progress, error) {
				return c.Retry(c, in.named(), in.Selection, r)
			}),
	}
}

// historyRoutes are for the messages that have left their destinations.
func historyRoutes() []route {
	return []route{
		reading("/trace", "Tell what has happened to some messages, and where they are",
			func(c call, in Tracing) (admin.Trace, error) { return c.Trace(c, in.query()) }),
		answering(http.MethodPost, "/replay/count", "Count the messages that a replay would send",
			func(c call, in Replaying) (admin.ReplayCount, error) { return c.CountReplay(c, in.replay()) }),
		lasting("/replay", "Send messages from a destination's history again",
			func(c call, in Replaying, report func(admin.Progress)) (admin.Progress, error) {
				return c.Replay(c, in.replay(), report)
			}),
		lasting("/erase", "Erase messages from a destination's history",
			func(c call, in PastChoice, report func(admin.Progress)) (admin.Progress, error) {
				return c.Erase(c, nameOf(in.Destination), in.PastSelection, report)
			}),
	}
}

// heldRoutes are for the messages that are in no queue yet.
func heldRoutes() []route {
	return []route{
		reading("/jobs", "Get a page of the scheduled jobs, the next due first",
			func(c call, in Paging) (admin.Page[admin.Job], error) { return c.Jobs(c, in.query()) }),
		reading("/jobs/show", "Get one scheduled job",
			func(c call, in Item) (admin.Job, error) { return c.Job(in.ID) }),
		reading("/jobs/times", "List when the jobs of a period are due",
			func(c call, in admin.Period) (admin.Timetable, error) { return c.Timetable(c, in) }),
		reading("/jobs/runs", "Count how often a job has fired",
			func(c call, in Item) (admin.JobRuns, error) { return c.JobRuns(in.ID) }),
		changing("/jobs/purge", "Delete the jobs that are due in a period",
			func(c call, in admin.Period) error { return c.RemoveJobs(in) }),
		changing("/jobs/delete", "Delete a scheduled job",
			func(c call, in Item) error { return c.RemoveJob(in.ID) }),
		reading("/transactions", "List prepared XA transactions",
			func(c call, in Listing) (admin.List[admin.Transaction], error) { return c.Transactions(in.query()) }),
		changing("/transactions/commit", "Commit a prepared transaction in place of its transaction manager",
			func(c call, in Item) error { return c.CommitTransaction(in.ID) }),
		changing("/transactions/rollback", "Roll back a prepared transaction in place of its transaction manager",
			func(c call, in Item) error { return c.RollBackTransaction(in.ID) }),
	}
}

// Promotion is the input of a mirror's promotion.
type Promotion struct {
	Force bool `json:"force,omitempty" doc:"Promote it even though the other site still serves."`
}

func mirrorRoutes() []route {
	return []route{
		reading("/mirror", "Describe the broker's part in a pair of sites, also on a standby",
			func(c call, _ Nothing) (admin.Mirror, error) { return c.Mirror() }),
		answering(http.MethodPost, "/mirror/promote", "Make a mirror the site that serves",
			func(c call, in Promotion) (admin.MirrorCopy, error) { return c.PromoteMirror(c, in.Force) }),
		changing("/mirror/resume", "Have a source serve without an answer from the other site",
			func(c call, _ Nothing) error { return c.ResumeSource(c) }),
	}
}
