package quota

import (
	"slices"

	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// StoreQuotaSetting is the Setting of a Limit that is a StoreQuota.
const StoreQuotaSetting = "storeQuota"

// StoreQuota bounds what the destinations of one policy entry hold on disk together.
type StoreQuota struct {
	// Pattern is the entry's, and zero for the default entry.
	Pattern destination.Name
	*usage.Meter
}

// Owner names the entry.
func (s StoreQuota) Owner() string {
	if s.Pattern.IsZero() {
		return "the default entry"
	}
	return s.Pattern.String()
}

// storeQuotas are those of one set of rules.
type storeQuotas struct {
	rules    *policy.Rules
	all      []StoreQuota
	byPolicy map[*policy.Policy]*usage.Meter
}

// setStoreQuotas keeps the meter of an entry that stays, so that it is never seen to be emptier than it is.
func (q *Quota) setStoreQuotas(rules *policy.Rules) {
	former := slices.Clone(q.StoreQuotas())
	next := &storeQuotas{rules: rules, byPolicy: map[*policy.Policy]*usage.Meter{}}
	add := func(pattern destination.Name, p *policy.Policy) {
		if p.StoreQuotaBytes == 0 {
			return
		}
		meter := new(usage.Meter)
		if i := slices.IndexFunc(former, func(s StoreQuota) bool { return s.Pattern == pattern }); i >= 0 {
			meter = former[i].Meter
			former = slices.Delete(former, i, i+1)
		}
		meter.SetLimit(p.StoreQuotaBytes)
		next.all, next.byPolicy[p] = append(next.all, StoreQuota{pattern, meter}), meter
	}
	add(destination.Name{}, &rules.DefaultPolicy)
	for i := range rules.Policies {
		add(rules.Policies[i].Pattern, &rules.Policies[i].Policy)
	}
	for _, removed := range former {
		removed.SetLimit(0)
	}
	q.storeQuotas.Store(next)
	q.log.SetQuotas(next.of)
}

// of implements tally.Quotas.
func (s *storeQuotas) of(names destination.Name) (quotas []*usage.Meter) {
	if len(s.all) == 0 {
		return nil
	}
	members, _ := names.Members() // An invalid name has none.
	for _, name := range members {
		if quota := s.byPolicy[s.rules.Policy(name)]; quota != nil {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// StoreQuotas lists the quotas in force. The caller must not change the list.
func (q *Quota) StoreQuotas() []StoreQuota {
	if current := q.storeQuotas.Load(); current != nil {
		return current.all
	}
	return nil
}

// StoreQuotaOf returns the meter of a policy's storeQuota, or nil.
func (q *Quota) StoreQuotaOf(p *policy.Policy) *usage.Meter { return q.storeQuotas.Load().byPolicy[p] }

// StoreQuotasOf returns the meters of the destinations that a name lists.
func (q *Quota) StoreQuotasOf(names destination.Name) []*usage.Meter {
	return q.storeQuotas.Load().of(names)
}

// QuotaLimit returns the storeQuota that keeps a batch from putting a message on disk, or nil. quota may be nil.
// mustSucceed is set for a batch that has no sender to hold back.
func (q *Quota) QuotaLimit(quota *usage.Meter, batch *commit.Batch, m *message.Message, mustSucceed bool) *Reached {
	if quota == nil || !quota.Full() || mustSucceed && !batch.RemovesAny() || mayOverdraw(quota, batch, m) {
		return nil
	}
	reached := &Reached{Bound: Bound{Setting: StoreQuotaSetting, Bytes: quota.Limit(), Meter: quota}, Used: quota.Used}
	for _, s := range q.StoreQuotas() {
		if s.Meter == quota {
			reached.Owner = s.Owner()
		}
	}
	return reached
}

// forwardingPercent is how far a batch that consumes from a quota's destinations may take it. Plain senders stop at 100,
// so a worker whose results are larger than its input can still drain a full queue.
const forwardingPercent = 125

// mayOverdraw reports whether a batch passes a quota that is full.
func mayOverdraw(quota *usage.Meter, batch *commit.Batch, m *message.Message) bool {
	switch {
	case batch.Purpose == store.Completing:
		return true
	case !batch.Frees(quota, 1):
		return !quota.Above(int(overdraftPercent[batch.Purpose]))
	case batch.Purpose != store.Sending || !quota.Above(forwardingPercent):
		return true
	}
	return batch.Frees(quota, batch.Charges(quota)+int64(len(m.Wire)))
}
