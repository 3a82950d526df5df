package metrics

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/godwit-mq/godwit/internal/admin"
)

// Descriptions describes a master's metrics. A scrape leaves out those that have no sample.
func Descriptions() string {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		(&scrape{Overview: admin.Overview{Role: admin.RoleMaster}}).Describe(descriptions)
	}()
	var text strings.Builder
	for each := range descriptions {
		text.WriteString(each.String())
	}
	return text.String()
}
