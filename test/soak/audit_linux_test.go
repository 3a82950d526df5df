package soak

import (
	"fmt"
	"net/url"

	"github.com/godwit-mq/godwit/internal/admin"
)

// audit is what earlier rounds say of the counters of one life.
type audit struct {
	life    int
	expired expiries
	// inherited is how many messages each backlog must have started the life with, going by its counters.
	inherited map[string]int64
}

// backlogs returns the figures of all queues and durable subscriptions, under the query that browses each.
func (s *soak) backlogs() map[string]admin.Figures {
	all := map[string]admin.Figures{}
	for _, d := range query[admin.List[admin.Destination]](s.broker, "/destinations?kind=queue").Items {
		all[url.Values{"destination": {d.Name}}.Encode()] = d.Figures
	}
	for _, d := range query[admin.List[admin.Subscription]](s.broker, "/subscriptions").Items {
		all[url.Values{"clientId": {d.ClientID}, "subscription": {d.Name}}.Encode()] = d.Figures
	}
	return all
}

// browse counts the items on all pages.
func (s *soak) browse(path string) (count int64) {
	for cursor := ""; ; {
		page := query[admin.Page[struct{}]](s.broker, path+"&limit=1000&bodyBytes=1&cursor="+url.QueryEscape(cursor))
		if count, cursor = count+int64(len(page.Items)), page.Next; cursor == "" {
			return count
		}
	}
}

// compareCounters is for when the queues and durable subscriptions have no consumers. It may fail while messages still
// expire or fall due.
func (s *soak) compareCounters() error {
	if s.audit.life != s.life {
		s.audit = audit{life: s.life}
	}
	if err := s.checkNoBranch(); err != nil {
		return err
	}
	if counted, browsed := int64(query[admin.Overview](s.broker, "/overview").Jobs), s.browse("/jobs?"); counted != browsed {
		return fmt.Errorf("%d jobs are counted, and %d can be browsed", counted, browsed)
	}
	for name, f := range s.backlogs() {
		if browsed := s.browse("/messages?" + name); browsed != f.Size || f.Consumers != 0 {
			return fmt.Errorf("%s has no consumer and %d messages to browse, but its counters are %+v", name, browsed, f)
		}
	}
	return s.checkQuotas()
}

// checkNoBranch is for when no client uses transactions. It first recovers the branches that are in doubt.
func (s *soak) checkNoBranch() error {
	s.recoverBranches()
	if prepared := query[admin.List[admin.Transaction]](s.broker, "/transactions").Items; len(prepared) > 0 {
		return fmt.Errorf("branches are still prepared: %+v", prepared)
	}
	return nil
}

func checkEmpty(backlogs map[string]admin.Figures) error {
	for name, f := range backlogs {
		if f.Size != 0 || f.InFlight != 0 {
			return fmt.Errorf("%s is not drained: %+v", name, f)
		}
	}
	return nil
}

func (s *soak) checkDrained() error {
	if err := s.checkNoBranch(); err != nil {
		return err
	}
	if jobs := query[admin.Overview](s.broker, "/overview").Jobs; jobs > 0 {
		return fmt.Errorf("%d jobs have not fired", jobs)
	}
	if err := checkEmpty(s.backlogs()); err != nil {
		return err
	}
	_, err := s.ledger.balance(s.life)
	return err
}

// checkIdle is for when all clients have left. Once it has passed, the audit includes the round.
func (s *soak) checkIdle() error {
	o := query[admin.Overview](s.broker, "/overview")
	temporaries := query[admin.List[admin.Destination]](s.broker, "/destinations?kind=temp-queue").Total
	if o.Connections != 0 || o.Totals.Consumers != 0 || o.Totals.Producers != 0 || temporaries != 0 {
		return fmt.Errorf("all clients have left, but there are %d temporary queues, and %+v", temporaries, o)
	}
	if err := s.checkQuotas(); err != nil {
		return err
	}
	backlogs, inherited := s.backlogs(), map[string]int64{}
	for name, f := range backlogs {
		inherited[name] = f.Size + f.Dequeued - f.Enqueued
		if before, known := s.audit.inherited[name]; known && before != inherited[name] {
			return fmt.Errorf("the counters of %s have drifted by %d: %+v", name, inherited[name]-before, f)
		}
	}
	expired, _ := s.ledger.balance(s.life) // The drain has found nothing owed.
	expired = expiries{s.audit.expired.least + expired.least, s.audit.expired.most + expired.most}
	if counted := backlogs["destination=fleeting"].Expired; counted < expired.least || counted > expired.most {
		return fmt.Errorf("%d messages are counted as expired, and from %d to %d have gone", counted, expired.least, expired.most)
	}
	s.audit = audit{s.life, expired, inherited}
	return nil
}
