package web_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/godwit-mq/godwit/internal/server/servertest"
)

func TestALivenessProbeOfTheConsoleSucceedsWithALogin(t *testing.T) {
	s := servertest.Start(t)
	s.Get("/admin/", servertest.AsViewer, "User-Agent:kube-probe/1.33")
	s.Do(http.StatusUnauthorized, "GET /admin/", "", servertest.AsNobody)
}

func TestTelegrafReadsTopicsByAPattern(t *testing.T) {
	s := servertest.Start(t)
	s.Send("topic://prices", "x")
	const attributes = "QueueSize,EnqueueCount,DequeueCount,ConsumerCount,ProducerCount"
	body := s.Get("/api/jolokia/read/org.apache.activemq:brokerName=*,destinationName=*,destinationType=Topic,type=Broker/"+attributes, servertest.AsViewer)
	for _, want := range []string{"destinationName=prices", `"QueueSize":0`, `"EnqueueCount":1`, `"DequeueCount":0`, `"ConsumerCount":0`, `"ProducerCount":0`} {
		if !strings.Contains(body, want) {
			t.Errorf("%s lacks %s", body, want)
		}
	}
}

func TestAScrapeOfThousandsOfQueuesIsWholeWhileTrafficFlows(t *testing.T) {
	const queues = 3000
	s := servertest.Start(t, servertest.WithManyQueues(queues))
	var traffic sync.WaitGroup
	traffic.Go(func() { s.Send("orders.region-1", make([]string, 200)...) })
	during := s.Get("/metrics", servertest.AsViewer)
	if traffic.Wait(); strings.Count(during, "\nactivemq_queue_queue_size{") != queues {
		t.Error("the scrape lacks queues")
	}
	after := s.Get("/metrics", servertest.AsViewer)
	for _, want := range []string{
		"enqueue_total 200", "dequeue_total 0", "message_total 200", "consumer_total 0", "producer_total 0", "connections_total 1",
		"memory_usage_ratio 0", "store_usage_ratio 0", "temp_usage_ratio 0",
	} {
		if !strings.Contains(after, "\nactivemq_"+want) {
			t.Errorf("the scrape lacks activemq_%s", want)
		}
	}
}
