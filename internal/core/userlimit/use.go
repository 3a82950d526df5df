package userlimit

import "github.com/godwit-mq/godwit/internal/core/quota"

// Use is how much a user or a group has of one limit.
type Use struct {
	// One of User and Group is set. Owner names that as a limit's error does.
	User, Group, Owner string
	// Setting is the limit's name in activemq.xml.
	Setting     string
	Used, Limit int64
}

// Uses lists the limits in force, in no order.
func (l *Limiter) Uses() (uses []Use) {
	t := l.table.Load()
	if t == nil {
		return nil
	}
	r := l.broker.RLock()
	defer r.RUnlock()
	for _, s := range t.named {
		uses = s.appendUses(uses)
	}
	for _, value := range t.others.Range {
		s, _ := value.(*share)
		uses = s.appendUses(uses)
	}
	return uses
}

func (s *share) appendUses(uses []Use) []Use {
	for what, limit := range s.limits {
		if limit > 0 {
			uses = append(uses, Use{s.user, s.group, s.String(), settingOf[what], int64(s.used[what]), int64(limit)})
		}
	}
	if s.rate != nil {
		uses = append(uses, Use{s.user, s.group, s.String(), quota.SendRateSetting, s.rate.used(), s.rate.perSecond})
	}
	return uses
}
