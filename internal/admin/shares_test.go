package admin

import (
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/core/policy"
)

func TestAQuotasUseIsListedAndExplained(t *testing.T) {
	prepare := func(s *policy.Settings) {
		entry := policy.Entry{Pattern: named("billing.>"), Policy: policy.Default()}
		entry.Policy.StoreQuotaBytes = 1 << 20
		s.Policies = append(s.Policies, entry)
	}
	scenario(t, prepare, func(t *testing.T, r *rig, c *client) {
		c.send(10, "billing.a", sized(50_000))
		held := value(r.Disk()).Holders[0].Bytes
		sameList(t, "shares", value(r.Shares()).Items, Share{"queue://billing.>", "storeQuota", held, 1 << 20, 47})
		same(t, "the queue's bytes", value(r.Destination(named("billing.a"))).StoredBytes, held)
		findings := value(r.Why(t.Context(), named("billing.a"))).Findings
		same(t, "why names it", strings.Contains(findings[len(findings)-1].Text, "storeQuota of queue://billing.>"), true)
		same(t, "what a stranger sees", len(value(r.service.As(Caller{Name: "eve"}).Shares()).Items), 0)
	})
}
