// Package metrics answers Prometheus's scrapes, with the figures that admin has at that moment.
//
// It writes the text format itself. Prometheus's client library would build, check and sort an object for each sample,
// of which each destination has many, and would add to the start-up and idle memory of a broker that is never scraped.
package metrics

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

// Serve answers /metrics, on a standby too. A caller without a role gets only the figures of what it sees.
func Serve(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
	s := gather(a)
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	// An error in writing means that the client has gone.
	var out io.Writer = w
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		compressed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		defer func() { _ = compressed.Close() }()
		out = compressed
	}
	_ = s.write(out)
}

// scrape is what is known of a broker at one moment.
type scrape struct {
	admin.Overview
	destinations  []admin.Destination
	subscriptions []admin.Subscription
	connections   []admin.Connection
	bridges       []admin.Bridge
	shares        []admin.Share
}

func gather(a *admin.Admin) *scrape {
	destinations, first := a.Destinations(admin.Query{})
	subscriptions, second := a.Subscriptions(admin.Query{})
	connections, third := a.Connections(admin.Query{})
	s := &scrape{Overview: a.Overview(), destinations: destinations.Items, subscriptions: subscriptions.Items, connections: connections.Items}
	shares, _ := a.Shares() // A standby has none.
	s.shares = shares.Items
	if s.Partial {
		return s
	}
	bridges, fourth := a.Bridges(admin.Query{})
	s.bridges = bridges.Items
	if cmp.Or(first, second, third, fourth) != nil { // Only a standby refuses a monitor these queries.
		s.Role = admin.RoleStandby
	}
	return s
}

func (s *scrape) write(w io.Writer) error {
	e := &exposition{Writer: bufio.NewWriterSize(w, 64<<10)}
	// What is not known or not shown is left out, as a 0 would be taken for the truth.
	if !s.Partial {
		s.writeProcess(e)
		s.writeCluster(e)
	}
	if !s.Partial && s.Role == admin.RoleMaster {
		s.writeBroker(e)
		s.writeLimits(e)
		s.writeAccounts(e)
		s.writeBridges(e)
	}
	if s.Role == admin.RoleMaster {
		s.writeShares(e)
		s.writeSubscriptions(e)
		s.writeDestinations(e, "queue")
		s.writeDestinations(e, "topic")
	}
	return e.Flush()
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (s *scrape) writeProcess(e *exposition) {
	e.begin("godwit_info", gauge, "The broker's name and version.")
	e.sample(labels("broker", s.Name, "version", s.Version), 1)
	e.single("godwit_start_time_seconds", gauge, "When the broker became the master, or a standby started.", float64(s.Started.Unix()))
	e.begin("process_resident_memory_bytes", gauge, "The process's memory that is in RAM, on Linux.")
	var mappedPages, residentPages int
	statm, _ := os.ReadFile("/proc/self/statm") // Without it there is nothing to scan.
	if _, err := fmt.Sscan(string(statm), &mappedPages, &residentPages); err == nil {
		e.sample("", float64(residentPages)*float64(os.Getpagesize()))
	}
	e.single("go_goroutines", gauge, "Goroutines that exist.", float64(runtime.NumGoroutine()))
	e.single("godwit_recovered_panics_total", counter, "Faults of the broker that cost a message or a connection.", float64(panics.Count()))
}

func (s *scrape) writeCluster(e *exposition) {
	master := s.Role == admin.RoleMaster
	e.single("godwit_master", gauge, "1 on the master, and 0 on a standby.", flag(master))
	e.begin("godwit_replication_lag_entries", gauge, "Entries of a replicated log that this broker has yet to store.")
	if lag := s.Cluster.Lag; lag != nil {
		e.sample("", float64(*lag))
	}
	if !master {
		return
	}
	e.begin("godwit_member_lag_entries", gauge, "Entries of the replicated log that a member has yet to store.")
	for _, m := range s.Cluster.Members {
		if m.Lag != nil {
			e.sample(labels("member", m.Address), float64(*m.Lag))
		}
	}
	e.begin("godwit_member_reachable", gauge, "1 if the master hears from a member.")
	for _, m := range s.Cluster.Members {
		e.sample(labels("member", m.Address), flag(m.Reachable || m.Self))
	}
}

func (s *scrape) writeBroker(e *exposition) {
	for _, figure := range mbean.Broker {
		switch value := figure.Read(&s.Overview); figure.Metric {
		case "":
		case "activemq_connections_total", "activemq_enqueue_total", "activemq_dequeue_total":
			e.single(figure.Metric, counter, figure.Help, value)
		default:
			if strings.HasSuffix(figure.Metric, "_ratio") {
				value /= 100
			}
			e.single(figure.Metric, gauge, figure.Help, value)
		}
	}
	e.single("godwit_scheduled_jobs", gauge, "Scheduled jobs that wait.", float64(s.Jobs))
	e.single("godwit_prepared_transactions", gauge, "XA branches that are prepared and undecided.", float64(s.Transactions))
	e.single("godwit_damaged_messages", gauge, "Stored messages that are known to be unreadable.", float64(s.Totals.Damaged))
	e.begin("godwit_discarded_messages_total", counter, "Messages that were dropped.")
	for _, reason := range slices.Sorted(maps.Keys(s.Discards)) {
		e.sample(labels("reason", reason), float64(s.Discards[reason]))
	}
}

func (s *scrape) writeLimits(e *exposition) {
	var blocked float64
	for i := range s.connections {
		blocked += flag(s.connections[i].Blocked)
	}
	e.single("godwit_blocked_producers", gauge, "Connections whose sends a limit is holding up.", blocked)
	resources, usages := [...]string{"memory", "store", "temp"}, [...]admin.Usage{s.Memory, s.Store, s.Temp}
	e.begin("godwit_usage_bytes", gauge, "How much of a resource is in use.")
	for i, usage := range usages {
		e.sample(labels("resource", resources[i]), float64(usage.Bytes))
	}
	e.begin("godwit_limit_bytes", gauge, "How much of a resource may be used, if it has a limit.")
	for i, usage := range usages {
		if usage.LimitBytes > 0 {
			e.sample(labels("resource", resources[i]), float64(usage.LimitBytes))
		}
	}
}

func (s *scrape) writeAccounts(e *exposition) {
	names := slices.Sorted(maps.Keys(s.Accounts))
	e.begin("godwit_account_bytes", gauge, "The memory that is charged to an account.")
	for _, name := range names {
		e.sample(labels("account", name), float64(s.Accounts[name].Bytes))
	}
	e.begin("godwit_account_limit_bytes", gauge, "The memory that may be charged to an account, if it has a limit.")
	for _, name := range names {
		if limit := s.Accounts[name].LimitBytes; limit > 0 {
			e.sample(labels("account", name), float64(limit))
		}
	}
}

func (s *scrape) writeShares(e *exposition) {
	e.begin("godwit_share_used", gauge, "How much a policy entry, a user or a group has of a limit.")
	for _, share := range s.shares {
		e.sample(labels("owner", share.Owner, "limit", share.Setting), float64(share.Used))
	}
	e.begin("godwit_share_limit", gauge, "How much of that it may have.")
	for _, share := range s.shares {
		e.sample(labels("owner", share.Owner, "limit", share.Setting), float64(share.Limit))
	}
}

func (s *scrape) writeSubscriptions(e *exposition) {
	names := make([]string, len(s.subscriptions))
	e.begin("godwit_subscription_messages", gauge, "Messages of a durable subscription that wait or are in flight.")
	for i := range s.subscriptions {
		one := &s.subscriptions[i]
		names[i] = labels("client_id", one.ClientID, "subscription", one.Name, "destination", strings.TrimPrefix(one.Destination, "topic://"))
		e.sample(names[i], float64(one.Size))
	}
	e.begin("godwit_subscription_active", gauge, "1 while a durable subscription has a consumer.")
	for i, name := range names {
		e.sample(name, flag(s.subscriptions[i].Active))
	}
}

func (s *scrape) writeDestinations(e *exposition, kind string) {
	type row struct {
		*admin.Destination
		labels string
	}
	var rows []row
	for i := range s.destinations {
		if d := &s.destinations[i]; d.Kind == kind {
			rows = append(rows, row{d, labels("destination", d.Name)})
		}
	}
	for _, figure := range mbean.Destination {
		// Called a counter, a metric would have "_total" put on its name by some readers.
		e.begin("activemq_"+kind+"_"+figure.Metric, untyped, figure.Help)
		for _, r := range rows {
			e.sample(r.labels, figure.Read(r.Destination))
		}
	}
	if kind != "queue" {
		return
	}
	e.begin("activemq_queue_paused", untyped, "1 while dispatch is paused.")
	for _, r := range rows {
		e.sample(r.labels, flag(r.Paused))
	}
	e.begin("godwit_dead_letters", gauge, "Messages in a dead-letter queue.")
	for _, r := range rows {
		if r.DeadLetters {
			e.sample(r.labels, float64(r.Size))
		}
	}
}
