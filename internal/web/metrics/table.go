package metrics

import (
	"bufio"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web/mbean"
)

// row is something of which there may be many, with its labels as they are written.
type row[T any] struct {
	item   *T
	labels string
}

type destinationRow = row[admin.MeasuredDestination]

// table writes metrics that have a sample for each row, in Prometheus's text format. The writer keeps the first error.
type table struct {
	*bufio.Writer
	// name is that of the metric whose samples are being written.
	name string
}

func (t *table) begin(name, kind, help string) {
	t.name = name
	_, _ = t.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n")
}

func (t *table) sample(labels string, value float64) {
	line := append(append(t.AvailableBuffer(), t.name...), labels...)
	if whole := int64(value); float64(whole) == value {
		line = strconv.AppendInt(line, whole, 10)
	} else {
		line = strconv.AppendFloat(line, value, 'g', -1, 64)
	}
	_, _ = t.Write(append(line, '\n'))
}

func column[T any](t *table, rows []row[T], read func(*T) float64) {
	for _, r := range rows {
		t.sample(r.labels, read(r.item))
	}
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func quoted(value string) string { return `"` + escapes.Replace(plain(value)) + `"` }

func (t *table) write(m *admin.Measurements) {
	var queues, topics []destinationRow
	both := make([]destinationRow, len(m.Destinations))
	for i := range m.Destinations {
		d := &m.Destinations[i]
		name := quoted(d.Name)
		both[i] = destinationRow{d, "{destination=" + name + `,kind="` + d.Kind + `"} `}
		if r := (destinationRow{d, "{destination=" + name + "} "}); d.Kind == "queue" {
			queues = append(queues, r)
		} else {
			topics = append(topics, r)
		}
	}
	subscriptions := make([]row[admin.MeasuredSubscription], len(m.Subscriptions))
	for i := range m.Subscriptions {
		s := &m.Subscriptions[i]
		topic := strings.TrimPrefix(s.Destination, "topic://")
		subscriptions[i].item = s
		subscriptions[i].labels = "{client_id=" + quoted(s.ClientID) + ",subscription=" + quoted(s.Name) + ",destination=" + quoted(topic) + "} "
	}
	t.writeBeans("activemq_queue_", queues)
	t.writeBeans("activemq_topic_", topics)
	t.writeQueues(queues)
	t.writeDestinations(both)
	t.writeSubscriptions(subscriptions)
	t.writeAges(queues, subscriptions)
}

func (t *table) writeBeans(prefix string, rows []destinationRow) {
	for _, figure := range mbean.Destination {
		// Called a counter, a metric would have "_total" put on its name by some readers.
		t.begin(prefix+figure.Metric, "untyped", figure.Help)
		for _, r := range rows {
			t.sample(r.labels, figure.Read(&r.item.Destination))
		}
	}
}

func (t *table) writeQueues(rows []destinationRow) {
	t.begin("activemq_queue_paused", "untyped", "1 while dispatch is paused.")
	column(t, rows, func(d *admin.MeasuredDestination) float64 { return flag(d.Paused) })
	t.begin("godwit_dead_letters", "gauge", "Messages in a dead-letter queue.")
	for _, r := range rows {
		if r.item.DeadLetters {
			t.sample(r.labels, float64(r.item.Size))
		}
	}
}

func (t *table) writeDestinations(rows []destinationRow) {
	t.begin("godwit_stuck", "gauge", "1 while godwit why finds something that holds messages up.")
	column(t, rows, func(d *admin.MeasuredDestination) float64 { return flag(d.Stuck) })
	t.begin("godwit_stored_bytes", "gauge", "What a destination's messages hold in the store.")
	column(t, rows, func(d *admin.MeasuredDestination) float64 { return float64(d.StoredBytes) })
	t.begin("godwit_spooled_bytes", "gauge", "What a destination's non-persistent messages hold on disk.")
	column(t, rows, func(d *admin.MeasuredDestination) float64 { return float64(d.SpooledBytes) })
	t.begin("godwit_redeliveries_total", "counter", "Deliveries of messages that a consumer has had before.")
	column(t, rows, func(d *admin.MeasuredDestination) float64 { return float64(d.Redelivered) })
}

func (t *table) writeSubscriptions(rows []row[admin.MeasuredSubscription]) {
	t.begin("godwit_subscription_messages", "gauge", "Messages of a durable subscription that wait or are in flight.")
	column(t, rows, func(s *admin.MeasuredSubscription) float64 { return float64(s.Size) })
	t.begin("godwit_subscription_active", "gauge", "1 while a durable subscription has a consumer.")
	column(t, rows, func(s *admin.MeasuredSubscription) float64 { return flag(s.Active) })
}

func (t *table) writeAges(queues []destinationRow, subscriptions []row[admin.MeasuredSubscription]) {
	t.begin("godwit_oldest_message_age_seconds", "gauge", "How long ago the oldest message of a queue or a durable subscription reached the broker.")
	for _, r := range queues {
		if r.item.Age.Known {
			t.sample(r.labels, r.item.Age.Duration.Seconds())
		}
	}
	for _, r := range subscriptions {
		if r.item.Age.Known {
			t.sample(r.labels, r.item.Age.Duration.Seconds())
		}
	}
}
