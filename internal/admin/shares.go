package admin

import (
	"cmp"
	"slices"

	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/core/quota"
)

// Shares tells how much each team uses of what it may.
type Shares struct {
	// Items are in the order of their owners.
	Items []Share `json:"items"`
}

// Share is one limit of a policy entry, a user or a group.
type Share struct {
	// Owner is the entry's pattern, "the default entry", "user NAME" or "group NAME".
	Owner string `json:"owner"`
	// Setting is the limit's name in activemq.xml.
	Setting string `json:"setting"`
	// Used and Limit are bytes for storeQuota, messages a second for maxSendRate, and otherwise counts.
	Used    int64 `json:"used"`
	Limit   int64 `json:"limit"`
	Percent int   `json:"percent"`
}

// InBytes reports whether Used and Limit are sizes.
func (s Share) InBytes() bool { return s.Setting == quota.StoreQuotaSetting }

// Shares lists the store quotas and the limits of users and groups. A caller without a role gets those that are its own.
func (a *Admin) Shares() (Shares, error) {
	b, err := a.broker("list shares", filtered)
	if err != nil {
		return Shares{}, err
	}
	items := []Share{}
	add := func(owner, setting string, used, limit int64) {
		items = append(items, Share{owner, setting, used, limit, inspect.Usage{Bytes: used, LimitBytes: limit}.Percent()})
	}
	for _, q := range b.Quota.StoreQuotas() {
		if a.Has(Monitor) || !q.Pattern.IsZero() && a.May(See, q.Pattern) {
			add(q.Owner(), quota.StoreQuotaSetting, q.Used(), q.Limit())
		}
	}
	for _, use := range b.UserLimits.Uses() {
		if a.Has(Monitor) || a.owns(use.User) || a.isMemberOf(use.Group) {
			add(use.Owner, use.Setting, use.Used, use.Limit)
		}
	}
	slices.SortFunc(items, func(x, y Share) int { return cmp.Or(cmp.Compare(x.Owner, y.Owner), cmp.Compare(x.Setting, y.Setting)) })
	return Shares{items}, nil
}

func (a *Admin) isMemberOf(group string) bool {
	return a.caller.Principal != nil && group != "" && slices.Contains(a.caller.Principal.Groups, group)
}

// explainQuota tells the use of a destination's storeQuota, unless a finding has done so.
func (e *Explanation) explainQuota(d *inspect.Diagnosis) {
	isQuota := func(block inspect.Block) bool { return block.Setting == quota.StoreQuotaSetting }
	if d.QuotaOwner == "" || slices.ContainsFunc(d.Blocks, isQuota) {
		return
	}
	e.add("share", false, "Nothing, unless it is nearly full. "+limitRemedies[quota.StoreQuotaSetting],
		"It shares the storeQuota of %s: %s of %s are in use, and its own messages take %s.",
		d.QuotaOwner, bytesText(d.Quota.Bytes), bytesText(d.Quota.LimitBytes), bytesText(d.StoredBytes+d.SpooledBytes))
}
