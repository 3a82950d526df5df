//go:build unix

package metrics_test

import (
	"io"
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func cpuTime(b *testing.B) time.Duration {
	b.Helper()
	var usage syscall.Rusage
	testkit.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func discardScrape(s *servertest.Server, encoding string) {
	r := testkit.Must(http.NewRequestWithContext(s.Context(), http.MethodGet, s.HTTPURL()+"/metrics", nil))
	r.SetBasicAuth("admin", servertest.Password)
	r.Header.Set("Accept-Encoding", encoding)
	response, err := s.Client.Do(r)
	s.Must(err)
	if testkit.Must(io.Copy(io.Discard, response.Body)) < 100_000 {
		s.Fatalf("the scrape is too short, with the status %s", response.Status)
	}
	s.Must(response.Body.Close())
}

// The CPU time is that of the whole process, and so includes the client's and the garbage collector's.
func BenchmarkScrapeOf10000Queues(b *testing.B) {
	const queues = 10_000
	s := servertest.Start(b, servertest.WithManyQueues(queues))
	measure := func(state string) {
		for _, encoding := range []string{"identity", "gzip"} {
			b.Run(state+"/"+encoding, func(b *testing.B) {
				b.ReportAllocs()
				before := cpuTime(b)
				for b.Loop() {
					discardScrape(s, encoding)
				}
				b.ReportMetric((cpuTime(b)-before).Seconds()*1000/float64(b.N), "CPU-ms/op")
			})
		}
	}
	measure("empty")
	c := s.STOMP()
	for i := range queues {
		c.Post("SEND", "x", "destination:/queue/orders.region-"+strconv.Itoa(i), "persistent:true")
	}
	c.Do("SEND", "x", "destination:/queue/orders.region-0", "persistent:true")
	measure("stuck")
	c = s.STOMP()
	for i := range queues {
		c.Do("SUBSCRIBE", "", "id:"+strconv.Itoa(i), "destination:/queue/orders.region-"+strconv.Itoa(i), "ack:client")
		c.Expect("x")
	}
	measure("in-flight")
}
