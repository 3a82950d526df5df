package audit

import (
	"time"

	"github.com/godwit-mq/godwit/internal/security"
)

// Limits within one period.
const (
	periodLength = time.Minute
	// maxRefusalsOfHost keeps one host's flood from hiding what the others do.
	maxRefusalsOfHost = 100
	maxRemembered     = 4096
)

// period has what has happened in a stretch of periodLength. An event gets its own line the first time, and is counted
// when it repeats. Beyond the limits, refusals are counted for their host alone, and at last for all hosts together.
// Each count is written when the period ends.
type period struct {
	end *time.Timer
	// seen has the entries that were written, without their ports. hosts has those that stand for all of a host's.
	seen, hosts tally
	// refusals is how many lines each host has had for them.
	refusals map[string]int
}

// tally counts unwritten events, and keeps the order in which their entries first came.
type tally struct {
	counts map[entry]int
	order  []entry
}

func (t *tally) has(e entry) bool {
	_, found := t.counts[e]
	return found
}

func (t *tally) isFull() bool { return len(t.order) >= maxRemembered }

func (t *tally) add(e entry, count int) {
	if !t.has(e) {
		t.order = append(t.order, e)
	}
	t.counts[e] += count
}

// count reports whether the entry is left to a summary.
func (l *Log) count(e entry) bool {
	e.from = security.HostOf(e.from)
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.period == nil {
		l.period = &period{
			end:  time.AfterFunc(periodLength, l.Flush),
			seen: tally{counts: map[entry]int{}}, hosts: tally{counts: map[entry]int{}}, refusals: map[string]int{},
		}
	}
	return l.period.count(e)
}

func (p *period) count(e entry) bool {
	switch {
	case p.seen.has(e):
		p.seen.add(e, 1)
		return true
	case e.outcome == done:
		if !p.seen.isFull() {
			p.seen.add(e, 0)
		}
		return false
	case !p.seen.isFull() && p.refusals[e.from] < maxRefusalsOfHost:
		p.refusals[e.from]++
		p.seen.add(e, 0)
		return false
	}
	ofHost := entry{action: e.action, from: e.from, outcome: e.outcome}
	if p.hosts.isFull() && !p.hosts.has(ofHost) {
		ofHost.from = ""
	}
	p.hosts.add(ofHost, 1)
	return true
}

// Flush ends the period, and writes its summaries. The owner calls it when it stops.
func (l *Log) Flush() {
	l.mu.Lock()
	ended := l.period
	l.period = nil
	l.mu.Unlock()
	if ended == nil {
		return
	}
	ended.end.Stop()
	for _, e := range ended.seen.order {
		if count := ended.seen.counts[e]; count > 0 {
			l.write(e, "repeats", count)
		}
	}
	for _, e := range ended.hosts.order {
		l.write(e, "others", ended.hosts.counts[e])
	}
}
