// Package metrics answers Prometheus's scrapes, with the figures that admin has at that moment.
//
// Prometheus's client library gathers and encodes those of the process and of the whole broker. It makes, checks and sorts
// objects for each sample, which takes too long for the two dozen that each destination has. So table.go appends those of
// destinations and subscriptions as text.
package metrics

import (
	"bufio"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip" // The standard one takes a third of the time of a large scrape.
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/common/expfmt"

	"github.com/godwit-mq/godwit/internal/admin"
)

const bufferBytes = 64 << 10

// process has the library's own metrics. A broker that is never scraped does not make them.
var process = sync.OnceValue(func() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
})

// Serve answers /metrics, on a standby too. A caller without a role gets only the figures of what it sees.
func Serve(w http.ResponseWriter, r *http.Request, a *admin.Admin) {
	s := gather(r, a)
	registry := prometheus.NewRegistry()
	registry.MustRegister(s)
	sources := prometheus.Gatherers{registry}
	if !s.Partial {
		sources = append(sources, process())
	}
	families, _ := sources.Gather() // A sample that it refuses, such as a second with the same labels, must not cost all the others.

	format := expfmt.NewFormat(expfmt.TypeTextPlain)
	w.Header().Set("Content-Type", string(format))
	// An error in writing means that the client has gone.
	var out io.Writer = w
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		sent := bufio.NewWriterSize(w, bufferBytes) // gzip writes a few hundred bytes at a time.
		compressed, _ := gzip.NewWriterLevel(sent, gzip.BestSpeed)
		defer func() { _, _ = compressed.Close(), sent.Flush() }()
		out = compressed
	}
	t := table{Writer: bufio.NewWriterSize(out, bufferBytes)}
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(t.Writer, family)
	}
	if s.Role == admin.RoleMaster {
		t.write(&s.measured)
	}
	_ = t.Flush()
}

// scrape is what is known of a broker at one moment.
type scrape struct {
	admin.Overview
	measured    admin.Measurements
	connections []admin.Connection
	bridges     []admin.Bridge
	shares      []admin.Share
	mirror      admin.Mirror
}

func gather(r *http.Request, a *admin.Admin) *scrape {
	s := &scrape{Overview: a.Overview(), measured: a.Measure(r.Context())}
	shares, _ := a.Shares() // A standby has none.
	s.shares = shares.Items
	if s.Partial {
		return s
	}
	s.mirror, _ = a.Mirror() // A monitor is not refused.
	connections, first := a.Connections(admin.Query{})
	bridges, second := a.Bridges(admin.Query{})
	s.connections, s.bridges = connections.Items, bridges.Items
	if first != nil || second != nil { // Only a standby refuses a monitor these queries.
		s.Role = admin.RoleStandby
	}
	return s
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// plain returns a label's value. One that is not plain UTF-8 could spoil the whole scrape, so it is quoted as in Go.
func plain(value string) string {
	if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
		return strconv.Quote(value)
	}
	return value
}
