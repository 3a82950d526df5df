package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

func statusCommand() *operator {
	return operate("status", "Show the broker's role, totals and usage", cobra.NoArgs, func(o *operator, _ []string) error {
		return report(o, "/overview", web.Nothing{}, showOverview)
	})
}

func showOverview(s *sheet, broker admin.Overview) {
	s.row("Broker", broker.Name)
	s.row("Version", broker.Version)
	s.row("Role", broker.Role)
	s.row("Since", fmt.Sprintf("%s (%s)", cellText(broker.Started), humanize.Time(broker.Started)))
	s.field("Leader", broker.Cluster.Leader)
	s.field("Waiting", broker.Cluster.Waiting)
	if len(broker.Cluster.Members) > 0 {
		s.row("Members", len(broker.Cluster.Members))
		s.row("Lag", lagText(broker.Cluster.Lag))
	}
	if broker.Role != admin.RoleMaster {
		return
	}
	totals := broker.Totals
	s.field("Connectors", strings.Join(broker.Connectors, ", "))
	s.row("Destinations", notes(counted(int64(broker.Queues), "queue"), counted(int64(broker.Topics), "topic"),
		counted(int64(broker.Subscriptions), "durable subscription")))
	s.row("Clients", notes(counted(broker.Connections, "connection"), counted(totals.Consumers, "consumer"), counted(totals.Producers, "producer")))
	s.row("Messages", notes(cellText(totals.Size)+" held", cellText(totals.InFlight)+" in flight",
		cellText(totals.Enqueued)+" enqueued", cellText(totals.Dequeued)+" dequeued"))
	s.field("Scheduled", when(broker.Jobs > 0, counted(int64(broker.Jobs), "job")))
	s.field("Prepared", when(broker.Transactions > 0, counted(int64(broker.Transactions), "transaction")))
	var discards []string
	for _, reason := range slices.Sorted(maps.Keys(broker.Discards)) {
		discards = append(discards, when(broker.Discards[reason] > 0, cellText(broker.Discards[reason])+" "+reason))
	}
	s.field("Discarded", notes(discards...))
	if broker.Partial {
		s.row("Shown", "only the destinations that you have rights on, and your own connections")
		return
	}
	s.row("Memory", usageText(broker.Memory))
	s.row("Store", usageText(broker.Store))
	s.row("Temp", usageText(broker.Temp))
}

func usageText(u admin.Usage) string {
	return bytesText(u.Bytes) + when(u.LimitBytes > 0, fmt.Sprintf(" of %s (%d%%)", bytesText(u.LimitBytes), u.Percent))
}

func whyCommand() *operator {
	return operate("why DEST", "Explain why a destination's messages are not moving", cobra.ExactArgs(1), func(o *operator, given []string) error {
		return report(o, "/destinations/why", web.Target{Destination: given[0]}, func(s *sheet, why admin.Explanation) {
			s.line("%s", why.Summary)
			for _, finding := range why.Findings {
				s.line("")
				s.line("%s: %s", cmp.Or(when(finding.Blocking, "Blocked"), "Note"), finding.Text)
				if finding.Remedy != "" {
					s.line("  %s", finding.Remedy)
				}
			}
		})
	}).completing(anyDestination)
}

func diskCommand() *operator {
	return operate("disk", "Show what holds the store's space", cobra.NoArgs, func(o *operator, _ []string) error {
		return report(o, "/disk", web.Nothing{}, func(s *sheet, disk admin.Disk) {
			s.line("The store uses %s.", usageText(disk.Store))
			if disk.Temp.Bytes > 0 {
				s.line("The spool uses %s.", usageText(disk.Temp))
			}
			if f := disk.Folder; f != nil {
				s.line("The files in %s take %s%s.", f.Path, when(f.Partial, "at least "), bytesText(f.Bytes))
			}
			if len(disk.Holders) > 0 {
				s.line("")
				s.header("SIZE,MESSAGES,KIND,HOLDER")
			}
			for _, h := range disk.Holders {
				s.row(bytesText(h.Bytes), h.Messages, h.Kind, notes(h.Destination, h.ClientID, h.Subscription))
			}
		})
	})
}

func membersCommand() *operator {
	list := func(o *operator, _ []string) error { return report(o, "/members", web.Nothing{}, showMembers) }
	return operate("members", "List, add or remove the members of a replicated store", cobra.NoArgs, list).with(
		operate("list", "List the members", cobra.NoArgs, list),
		operate("add ADDRESS", "Add a member, such as tcp://host:61619", cobra.ExactArgs(1), func(o *operator, given []string) error {
			return o.change("/members/add", web.Replica{Address: given[0]}, "Added "+given[0]+".")
		}),
		operate("remove ADDRESS", "Remove a member", cobra.ExactArgs(1), func(o *operator, given []string) error {
			return o.destroy("Remove "+given[0]+", leaving one copy fewer of every message?",
				"/members/remove", web.Replica{Address: given[0]}, "Removed "+given[0]+".")
		}).destroying(),
	)
}

func showMembers(s *sheet, cluster admin.Cluster) {
	if len(cluster.Members) == 0 {
		s.line("This broker's store has no members.")
	} else {
		s.header("ADDRESS,VOTING,REACHABLE,LAG,VERSION,NOTES")
	}
	for _, m := range cluster.Members {
		// The leader answers for whichever member was asked.
		leads := m.Address == cluster.Leader
		s.row(m.Address, m.Voting, m.Reachable, lagText(m.Lag), cmp.Or(m.Version, "unknown"), notes(when(leads, "leader"), when(m.Self && !leads, "this broker")))
	}
	if cluster.Waiting != "" {
		s.line("")
		s.line("This broker waits for %s.", cluster.Waiting)
	}
}

func lagText(entries *uint64) string {
	if entries == nil {
		return "unknown"
	}
	return cellText(int64(*entries))
}
