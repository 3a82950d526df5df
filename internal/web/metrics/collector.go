package metrics

import (
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/histogram"
	"github.com/godwit-mq/godwit/internal/panics"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue

// collection hands metrics to the library. It is given either their descriptions or their samples.
type collection struct {
	descriptions chan<- *prometheus.Desc
	samples      chan<- prometheus.Metric
	// desc and kind are those of the metric that was begun last.
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func (c *collection) begin(name string, kind prometheus.ValueType, help string, labels ...string) {
	c.desc, c.kind = prometheus.NewDesc(name, help, labels, nil), kind
	if c.descriptions != nil {
		c.descriptions <- c.desc
	}
}

func (c *collection) add(m prometheus.Metric) {
	if c.samples != nil {
		c.samples <- m
	}
}

func (c *collection) sample(value float64, labels ...string) {
	for i, label := range labels {
		labels[i] = plain(label)
	}
	c.add(prometheus.MustNewConstMetric(c.desc, c.kind, value, labels...))
}

func (c *collection) single(name string, kind prometheus.ValueType, help string, value float64) {
	c.begin(name, kind, help)
	c.sample(value)
}

// histogram has the buckets from the shortest to the longest bound.
func (c *collection) histogram(name, help string, s *histogram.Snapshot, shortest, longest time.Duration) {
	buckets := map[float64]uint64{}
	for i, bound := range histogram.Bounds {
		if shortest <= bound && bound <= longest {
			buckets[bound.Seconds()] = s.AtMost[i]
		}
	}
	c.begin(name, prometheus.UntypedValue, help)
	c.add(prometheus.MustNewConstHistogram(c.desc, s.Count, s.SumSeconds, buckets))
}

// Describe implements prometheus.Collector.
func (s *scrape) Describe(to chan<- *prometheus.Desc) { s.collect(&collection{descriptions: to}) }

// Collect implements prometheus.Collector.
func (s *scrape) Collect(to chan<- prometheus.Metric) { s.collect(&collection{samples: to}) }

// collect leaves out what is not known or not shown, as a 0 would be taken for the truth.
func (s *scrape) collect(c *collection) {
	if !s.Partial {
		s.collectProcess(c)
		s.collectSecurity(c)
		s.collectCluster(c)
		s.collectMirror(c)
	}
	if !s.Partial && s.Role == admin.RoleMaster {
		s.collectBroker(c)
		s.collectTimings(c)
		s.collectLimits(c)
		s.collectAccounts(c)
		s.collectBridges(c)
	}
	if s.Role == admin.RoleMaster {
		s.collectShares(c)
	}
}

func (s *scrape) collectProcess(c *collection) {
	c.begin("godwit_info", gauge, "The broker's name and version.", "broker", "version")
	c.sample(1, s.Name, s.Version)
	c.single("godwit_start_time_seconds", gauge, "When the broker became the master, or a standby started.", float64(s.Started.Unix()))
	c.single("godwit_recovered_panics_total", counter, "Faults of the broker that cost a message or a connection.", float64(panics.Count()))
}

func (s *scrape) collectSecurity(c *collection) {
	refusals := s.measured.Refusals
	c.single("godwit_refused_logins_total", counter, "Logins that were refused, on any port.", float64(refusals.Logins))
	c.single("godwit_refused_rights_total", counter, "Requests that were refused for lack of a right.", float64(refusals.Rights))
	c.begin("godwit_certificate_expiry_time_seconds", gauge, "When a certificate that the broker shows expires.", "subject", "serial")
	for _, certificate := range s.measured.Certificates {
		c.sample(float64(certificate.NotAfter.Unix()), certificate.Subject.String(), certificate.SerialNumber.Text(16))
	}
}

func (s *scrape) collectCluster(c *collection) {
	master := s.Role == admin.RoleMaster
	c.single("godwit_master", gauge, "1 on the master, and 0 on a standby.", flag(master))
	c.begin("godwit_replication_lag_entries", gauge, "Entries of a replicated log that this broker has yet to store.")
	if lag := s.Cluster.Lag; lag != nil {
		c.sample(float64(*lag))
	}
	if !master {
		return
	}
	c.begin("godwit_member_lag_entries", gauge, "Entries of the replicated log that a member has yet to store.", "member")
	for _, m := range s.Cluster.Members {
		if m.Lag != nil {
			c.sample(float64(*m.Lag), m.Address)
		}
	}
	c.begin("godwit_member_reachable", gauge, "1 if the master hears from a member.", "member")
	for _, m := range s.Cluster.Members {
		c.sample(flag(m.Reachable || m.Self), m.Address)
	}
}

func (s *scrape) collectBroker(c *collection) {
	for _, figure := range mbean.Broker {
		switch value := figure.Read(&s.Overview); figure.Metric {
		case "":
		case "activemq_connections_total", "activemq_enqueue_total", "activemq_dequeue_total":
			c.single(figure.Metric, counter, figure.Help, value)
		default:
			if strings.HasSuffix(figure.Metric, "_ratio") {
				value /= 100
			}
			c.single(figure.Metric, gauge, figure.Help, value)
		}
	}
	c.single("godwit_scheduled_jobs", gauge, "Scheduled jobs that wait.", float64(s.Jobs))
	c.single("godwit_prepared_transactions", gauge, "XA branches that are prepared and undecided.", float64(s.Transactions))
	c.single("godwit_damaged_messages", gauge, "Stored messages that are known to be unreadable.", float64(s.Totals.Damaged))
	c.begin("godwit_discarded_messages_total", counter, "Messages that were dropped.", "reason")
	for reason, count := range s.Discards {
		c.sample(float64(count), reason)
	}
}

func (s *scrape) collectTimings(c *collection) {
	m := &s.measured
	c.histogram("godwit_sync_duration_seconds", "How long the store takes to make a group of changes durable.", &m.Syncs, 0, 30*time.Second)
	c.histogram("godwit_confirmation_duration_seconds", "How long a persistent send or a commit waits for its confirmation.",
		&m.Confirmations, 0, 30*time.Second)
	c.histogram("godwit_wait_duration_seconds", "How long a message waits from its arrival to a dispatch.", &m.Waits, time.Millisecond, 24*time.Hour)
}

func (s *scrape) collectLimits(c *collection) {
	var blocked float64
	for i := range s.connections {
		blocked += flag(s.connections[i].Blocked)
	}
	c.single("godwit_blocked_producers", gauge, "Connections whose sends a limit is holding up.", blocked)
	usages := map[string]admin.Usage{"memory": s.Memory, "store": s.Store, "temp": s.Temp}
	c.begin("godwit_usage_bytes", gauge, "How much of a resource is in use.", "resource")
	c.used(usages)
	c.begin("godwit_limit_bytes", gauge, "How much of a resource may be used, if it has a limit.", "resource")
	c.limits(usages)
}

func (s *scrape) collectAccounts(c *collection) {
	c.begin("godwit_account_bytes", gauge, "The memory that is charged to an account.", "account")
	c.used(s.Accounts)
	c.begin("godwit_account_limit_bytes", gauge, "The memory that may be charged to an account, if it has a limit.", "account")
	c.limits(s.Accounts)
}

func (c *collection) used(usages map[string]admin.Usage) {
	for name, usage := range usages {
		c.sample(float64(usage.Bytes), name)
	}
}

func (c *collection) limits(usages map[string]admin.Usage) {
	for name, usage := range usages {
		if usage.LimitBytes > 0 {
			c.sample(float64(usage.LimitBytes), name)
		}
	}
}

func (s *scrape) collectShares(c *collection) {
	c.begin("godwit_share_used", gauge, "How much a policy entry, a user or a group has of a limit.", "owner", "limit")
	for _, share := range s.shares {
		c.sample(float64(share.Used), share.Owner, share.Setting)
	}
	c.begin("godwit_share_limit", gauge, "How much of that it may have.", "owner", "limit")
	for _, share := range s.shares {
		c.sample(float64(share.Limit), share.Owner, share.Setting)
	}
}
