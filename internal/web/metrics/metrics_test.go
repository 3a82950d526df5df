package metrics_test

import (
	"bytes"
	"compress/gzip"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/security/keystore"
	"github.com/godwit-mq/godwit/internal/security/securitytest"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/testkit"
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
	parser := expfmt.NewTextParser(model.LegacyValidation)
	_, err = parser.TextToMetricFamilies(bytes.NewReader(scrape))
	s.Must(err)
	expectLines(t, string(scrape),
		`activemq_queue_queue_size{destination="orders"} 2`, `activemq_queue_enqueue_count{destination="orders"} 3`,
		`activemq_queue_dequeue_count{destination="orders"} 1`, `activemq_queue_consumer_count{destination="idle"} 1`,
		`activemq_topic_enqueue_count{destination="prices"} 1`, `activemq_connections 2`, `activemq_dequeue_total 1`,
		`activemq_memory_usage_ratio 0`, `godwit_master 1`, `godwit_blocked_producers 0`,
		`godwit_discarded_messages_total{reason="expired"} 0`, `godwit_limit_bytes{resource="memory"} 1.073741824e+09`,
		`godwit_account_bytes{account="transactions"} 0`, `godwit_account_limit_bytes{account="objects"} 1.073741824e+09`,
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

func TestAScrapeHasWhatAlertsGoBy(t *testing.T) {
	root := securitytest.NewIdentity(t, "root", nil)
	own := securitytest.NewIdentity(t, "broker", root, func(c *x509.Certificate) {
		c.NotAfter, c.SerialNumber = time.Unix(4e9, 0), big.NewInt(0xab)
	})
	s := servertest.Start(t, servertest.WithQueues("idle"), func(options *server.Options) {
		options.Keys = &keystore.Keys{Identities: []tls.Certificate{*own.TLS(), *own.TLS()}}
	})
	s.Do(http.StatusUnauthorized, "GET /metrics", "", "Authorization:Basic "+base64.StdEncoding.EncodeToString([]byte("admin:wrong")))
	for range 2 {
		s.Do(http.StatusForbidden, "POST /api/message?destination=queue://orders", "x", servertest.AsViewer)
	}
	c := s.STOMP("client-id:c")
	c.Do("SUBSCRIBE", "", "id:s", "destination:/topic/prices", "activemq.subscriptionName:s")
	c.Do("SEND", "x", "destination:/queue/orders", "persistent:true")
	for range 2 {
		c.Do("SUBSCRIBE", "", "id:1", "destination:/queue/orders", "ack:client")
		c.Expect("x")
		c.Do("UNSUBSCRIBE", "", "id:1")
	}

	scrape := s.Get("/metrics")
	expectLines(t, scrape,
		`godwit_stuck{destination="orders",kind="queue"} 1`, `godwit_stuck{destination="idle",kind="queue"} 0`,
		`godwit_stuck{destination="prices",kind="topic"} 0`, `godwit_redeliveries_total{destination="orders",kind="queue"} 1`,
		`godwit_stored_bytes{destination="idle",kind="queue"} 0`, `godwit_spooled_bytes{destination="orders",kind="queue"} 0`,
		`godwit_oldest_message_age_seconds{destination="idle"} 0`,
		`godwit_oldest_message_age_seconds{client_id="c",subscription="s",destination="prices"} 0`,
		`godwit_sync_duration_seconds_count 1`, `godwit_confirmation_duration_seconds_count 1`, `godwit_wait_duration_seconds_count 2`,
		`godwit_wait_duration_seconds_bucket{le="86400"} 2`, `godwit_refused_logins_total 1`, `godwit_refused_rights_total 2`,
		`godwit_certificate_expiry_time_seconds{serial="ab",subject="CN=broker"} 4e+09`)
	for _, line := range []string{`godwit_stored_bytes{destination="orders",kind="queue"} [1-9]\d+`, `go_gc_duration_seconds_count \d+`} {
		if !regexp.MustCompile(`(?m)^` + line + `$`).MatchString(scrape) {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}

func TestTheDashboardTheAlertsAndTheManualNameOnlyMetricsThatExist(t *testing.T) {
	s := servertest.Start(t)
	scrape, described := s.Get("/metrics"), metrics.Descriptions()
	for _, file := range []string{"../../../packaging/grafana.json", alertsFile, "../../../docs/guides/monitoring.md"} {
		text, err := os.ReadFile(file)
		s.Must(err)
		names := regexp.MustCompile(`\b(activemq|godwit|go)_[a-z_]*[a-z]\b`).FindAllString(string(text), -1)
		if len(names) == 0 || strings.HasSuffix(file, ".json") && !json.Valid(text) {
			t.Errorf("%s is broken", file)
		}
		for _, name := range names {
			name = strings.TrimSuffix(name, "_bucket")
			if !strings.Contains(scrape, "# TYPE "+name+" ") && !strings.Contains(described, `"`+name+`"`) && name != "activemq_xml" {
				t.Errorf("%s names %s, which does not exist", file, name)
			}
		}
	}
}

const alertsFile = "../../../packaging/alerts.yml"

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("GODWIT_REQUIRE_PROMTOOL") != "1" {
		t.Skip("this test needs Prometheus's promtool")
	}
	const cases = "testdata/alerts.yml"
	if output, err := exec.CommandContext(t.Context(), "promtool", "test", "rules", cases).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
	tested := string(testkit.Must(os.ReadFile(cases)))
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(string(testkit.Must(os.ReadFile(alertsFile))), -1) {
		if !strings.Contains(tested, `alertname="`+alert[1]+`"`) {
			t.Errorf("%s does not test %s", cases, alert[1])
		}
	}
}
