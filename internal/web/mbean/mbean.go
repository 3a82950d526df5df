// Package mbean gives the broker's figures the names that they have in ActiveMQ's management beans, which is how both
// Jolokia's clients and Prometheus dashboards know them.
package mbean

import "github.com/godwit-mq/godwit/internal/admin"

// Figure is an attribute of a T that is a number.
type Figure[T any] struct {
	Name string
	// Metric is what jmx_exporter's rules for ActiveMQ make of the name.
	Metric string
	Help   string
	Read   func(*T) float64
}

type (
	destination = admin.Destination
	broker      = admin.Overview
)

// Destination has the figures of a queue or a topic. Their metrics follow "activemq_queue_" or "activemq_topic_".
var Destination = []Figure[destination]{
	{"QueueSize", "queue_size", "Messages that wait or are in flight.", func(d *destination) float64 { return float64(d.Size) }},
	{"InFlightCount", "in_flight_count", "Messages dispatched and not yet acknowledged.", func(d *destination) float64 { return float64(d.InFlight) }},
	{"EnqueueCount", "enqueue_count", "Messages that have arrived.", func(d *destination) float64 { return float64(d.Enqueued) }},
	{"DispatchCount", "dispatch_count", "Deliveries to consumers.", func(d *destination) float64 { return float64(d.Dispatched) }},
	{"DequeueCount", "dequeue_count", "Messages that have left.", func(d *destination) float64 { return float64(d.Dequeued) }},
	{"ExpiredCount", "expired_count", "Messages that have expired.", func(d *destination) float64 { return float64(d.Expired) }},
	{"ConsumerCount", "consumer_count", "Open consumers.", func(d *destination) float64 { return float64(d.Consumers) }},
	{"ProducerCount", "producer_count", "Open producers that name it.", func(d *destination) float64 { return float64(d.Producers) }},
	{"AverageEnqueueTime", "average_enqueue_time", "Mean milliseconds from arrival to dispatch.", func(d *destination) float64 { return d.AverageWaitMillis }},
	{"MinEnqueueTime", "min_enqueue_time", "Fewest milliseconds from arrival to dispatch.", func(d *destination) float64 { return float64(d.MinWaitMillis) }},
	{"MaxEnqueueTime", "max_enqueue_time", "Most milliseconds from arrival to dispatch.", func(d *destination) float64 { return float64(d.MaxWaitMillis) }},
	{"AverageMessageSize", "average_message_size", "Mean bytes of a message.", func(d *destination) float64 { return float64(d.AverageMessageBytes) }},
	{"MinMessageSize", "min_message_size", "Bytes of the smallest message.", func(d *destination) float64 { return float64(d.MinMessageBytes) }},
	{"MaxMessageSize", "max_message_size", "Bytes of the largest message.", func(d *destination) float64 { return float64(d.MaxMessageBytes) }},
	{"MemoryUsageByteCount", "memory_usage_byte_count", "Bytes that have to stay in memory.", func(d *destination) float64 { return float64(d.MemoryBytes) }},
	{"MemoryLimit", "memory_limit", "Bytes that may stay in memory.", func(d *destination) float64 { return float64(d.MemoryLimitBytes) }},
	{"MemoryPercentUsage", "memory_percent_usage", "Percentage of the memory limit in use.", func(d *destination) float64 { return float64(d.MemoryPercent) }},
}

// Broker has the figures of the whole broker. Those without a metric have none under ActiveMQ's names.
var Broker = []Figure[broker]{
	{"CurrentConnectionsCount", "activemq_connections", "Open connections.", func(b *broker) float64 { return float64(b.Connections) }},
	{"TotalConnectionsCount", "activemq_connections_total", "Connections that have been opened.", func(b *broker) float64 { return float64(b.TotalConnections) }},
	{"TotalEnqueueCount", "activemq_enqueue_total", "Messages that have arrived.", func(b *broker) float64 { return float64(b.Totals.Enqueued) }},
	{"TotalDequeueCount", "activemq_dequeue_total", "Messages that have left.", func(b *broker) float64 { return float64(b.Totals.Dequeued) }},
	{"TotalMessageCount", "activemq_message_total", "Messages that wait or are in flight.", func(b *broker) float64 { return float64(b.Totals.Size) }},
	{"TotalConsumerCount", "activemq_consumer_total", "Open consumers.", func(b *broker) float64 { return float64(b.Totals.Consumers) }},
	{"TotalProducerCount", "activemq_producer_total", "Open producers.", func(b *broker) float64 { return float64(b.Totals.Producers) }},
	{"TotalQueuesCount", "activemq_queues_total", "Queues that exist.", func(b *broker) float64 { return float64(b.Queues) }},
	{"TotalTopicsCount", "activemq_topics_total", "Topics that exist.", func(b *broker) float64 { return float64(b.Topics) }},
	{"MemoryPercentUsage", "activemq_memory_usage_ratio", "Share of memoryUsage in use.", func(b *broker) float64 { return float64(b.Memory.Percent) }},
	{"StorePercentUsage", "activemq_store_usage_ratio", "Share of storeUsage in use.", func(b *broker) float64 { return float64(b.Store.Percent) }},
	{"TempPercentUsage", "activemq_temp_usage_ratio", "Share of tempUsage in use.", func(b *broker) float64 { return float64(b.Temp.Percent) }},
	{"MemoryLimit", "", "Bytes that memoryUsage allows.", func(b *broker) float64 { return float64(b.Memory.LimitBytes) }},
	{"StoreLimit", "", "Bytes that storeUsage allows.", func(b *broker) float64 { return float64(b.Store.LimitBytes) }},
	{"TempLimit", "", "Bytes that tempUsage allows.", func(b *broker) float64 { return float64(b.Temp.LimitBytes) }},
	{"AverageMessageSize", "", "Mean bytes of a message.", func(b *broker) float64 { return float64(b.Totals.AverageMessageBytes) }},
	{"MinMessageSize", "", "Bytes of the smallest message.", func(b *broker) float64 { return float64(b.Totals.MinMessageBytes) }},
	{"MaxMessageSize", "", "Bytes of the largest message.", func(b *broker) float64 { return float64(b.Totals.MaxMessageBytes) }},
	{"UptimeMillis", "", "Milliseconds since the broker took its role.", func(b *broker) float64 { return float64(b.UptimeSeconds * 1000) }},
}

// Subscription has the figures of a durable subscription.
var Subscription = []Figure[admin.Subscription]{
	{"PendingQueueSize", "", "Messages that wait.", func(s *admin.Subscription) float64 { return float64(s.Size - s.InFlight) }},
	{"DispatchedQueueSize", "", "Messages in flight.", func(s *admin.Subscription) float64 { return float64(s.InFlight) }},
	{"DispatchedCounter", "", "Deliveries to consumers.", func(s *admin.Subscription) float64 { return float64(s.Dispatched) }},
	{"EnqueueCounter", "", "Messages that have arrived.", func(s *admin.Subscription) float64 { return float64(s.Enqueued) }},
	{"DequeueCounter", "", "Messages that have left.", func(s *admin.Subscription) float64 { return float64(s.Dequeued) }},
}
