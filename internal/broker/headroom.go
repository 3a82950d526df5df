package broker

import "math"

// StoreHeadroom returns how much more may be stored before some destination's senders are held back. share is the usage
// and limit of the part of the store that is asked about. It takes no lock of the broker's.
func (b *Broker) StoreHeadroom(share Usage) int64 {
	r := b.rules.Load()
	strictest := &r.DefaultPolicy
	for i := range r.Policies {
		if policy := &r.Policies[i].Policy; policy.StorePercent > 0 && policy.StorePercent < strictest.StorePercent {
			strictest = policy
		}
	}
	bytes := int64(math.MaxInt64)
	for _, usage := range [...]Usage{share, {b.store.Usage(), r.Limits.StoreBytes}} {
		if limit := strictest.storeBytes(usage.LimitBytes); limit > 0 {
			bytes = min(bytes, limit-usage.Bytes)
		}
	}
	return bytes
}
