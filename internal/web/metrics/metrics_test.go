package metrics_test

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/web/metrics"
)

func expectLines(t *testing.T, scrape string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(scrape, "\n"+line+"\n") {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

func TestAScrapeHasTheNamesOfJMXExporter(t *testing.T) {
	s := servertest.Start(t, servertest.WithQueues(`a"b\c`, "line\nbreak", "\xff", "\xfe", "é"))
	for range 3 {
		s.Post("orders", "x")
	}
	s.Get("/api/message/orders?type=queue")
	c := s.STOMP("client-id:c")
	c.Do("SUBSCRIBE", "", "id:1", "destination:/topic/prices", "activemq.subscriptionName:s")
	c.Do("UNSUBSCRIBE", "", "id:1")
	c.Do("SEND", "x", "destination:/topic/prices", "persistent:true")
	s.Do(http.StatusNoContent, "GET /api/message/idle?type=queue&clientId=r&readTimeout=0", "")

	compressed, err := gzip.NewReader(strings.NewReader(s.Get("/metrics", servertest.AsViewer, "Accept-Encoding:gzip")))
	s.Must(err)
	scrape, err := io.ReadAll(compressed)
	s.Must(err)
	expectLines(t, string(scrape),
		`activemq_queue_queue_size{destination="orders"} 2`, `activemq_queue_enqueue_count{destination="orders"} 3`,
		`activemq_queue_dequeue_count{destination="orders"} 1`, `activemq_queue_consumer_count{destination="idle"} 1`,
		`activemq_topic_enqueue_count{destination="prices"} 1`, `activemq_connections 2`, `activemq_dequeue_total 1`,
		`activemq_memory_usage_ratio 0`, `godwit_master 1`, `godwit_blocked_producers 0`,
		`godwit_discarded_messages_total{reason="expired"} 0`, `godwit_limit_bytes{resource="memory"} 1073741824`,
		`godwit_account_bytes{account="transactions"} 0`, `godwit_account_limit_bytes{account="objects"} 1073741824`,
		`godwit_subscription_messages{client_id="c",subscription="s",destination="prices"} 1`,
		`activemq_queue_queue_size{destination="a\"b\\c"} 0`, `activemq_queue_queue_size{destination="\"line\\nbreak\""} 0`,
		`activemq_queue_queue_size{destination="\"\\xff\""} 0`, `activemq_queue_queue_size{destination="é"} 0`)
}

func TestABlockedProducerIsCounted(t *testing.T) {
	s := servertest.Start(t, func(options *server.Options) {
		policy := &options.Broker.DefaultPolicy
		policy.MemoryBytes, policy.InMemory.Queue = 1, true
	})
	c := s.STOMP()
	c.Do("SEND", "fits", "destination:/queue/orders")
	c.Post("SEND", "waits", "destination:/queue/orders")
	c.Do("SEND", "passes", "destination:/queue/other")
	expectLines(t, s.Get("/metrics"), "godwit_blocked_producers 1")
}

type follower struct{ store.Source }

func (follower) Status() store.Status { return store.Status{Lag: 7} }

func TestAStandbyHasItsRoleAndLagAndNoFigures(t *testing.T) {
	a := admin.New(admin.Options{Broker: func() *core.Core { return nil }, Source: follower{}, Name: "b", Version: "1"})
	defer a.Close()
	w := httptest.NewRecorder()
	metrics.Serve(w, httptest.NewRequest("GET", "/metrics", nil), a.As(admin.Caller{Role: admin.Monitor}))
	expectLines(t, w.Body.String(), "godwit_master 0", "godwit_replication_lag_entries 7", `godwit_info{broker="b",version="1"} 1`)
	if strings.Contains(w.Body.String(), "activemq_") {
		t.Errorf("a standby reports figures:\n%s", w.Body)
	}
}

func TestTheDashboardAndTheManualNameOnlyMetricsThatExist(t *testing.T) {
	s := servertest.Start(t)
	scrape := s.Get("/metrics")
	for _, file := range []string{"../../../packaging/grafana.json", "../../../docs/monitoring.md"} {
		text, err := os.ReadFile(file)
		s.Must(err)
		names := regexp.MustCompile(`\b(activemq|godwit|process|go)_[a-z_]*[a-z]\b`).FindAllString(string(text), -1)
		if len(names) == 0 || strings.HasSuffix(file, ".json") && !json.Valid(text) {
			t.Errorf("%s is broken", file)
		}
		for _, name := range names {
			if !strings.Contains(scrape, "# TYPE "+name+" ") && name != "activemq_xml" {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
}

func BenchmarkScrapeOf10000Queues(b *testing.B) {
	s := servertest.Start(b, servertest.WithManyQueues(10_000))
	for _, encoding := range []string{"identity", "gzip"} {
		b.Run(encoding, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				s.Get("/metrics", "Accept-Encoding:"+encoding)
			}
		})
	}
}
