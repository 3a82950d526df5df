package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/core"
	"github.com/godwit-mq/godwit/internal/core/inspect"
	"github.com/godwit-mq/godwit/internal/core/quota"
	"github.com/godwit-mq/godwit/internal/core/txn"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/network"
)

// Explanation says why the messages of a destination are not moving.
type Explanation struct {
	Destination string `json:"destination"`
	// Summary is a sentence with the figures. Stuck is set if some finding is Blocking.
	Summary string `json:"summary"`
	Stuck   bool   `json:"stuck"`
	// Findings has the blocking ones first. It is empty if nothing is in the way.
	Findings []Finding `json:"findings"`

	// stuckOnly has add set Stuck, and keep no finding.
	stuckOnly bool
}

// Finding is one reason, in plain sentences.
type Finding struct {
	// Code is for scripts. docs/guides/why.md lists them.
	Code string `json:"code"`
	// Blocking is set if it holds messages up now, and clear if it is only worth knowing.
	Blocking bool   `json:"blocking"`
	Text     string `json:"text"`
	Remedy   string `json:"remedy"`
}

// Why explains why the messages of a queue or topic are not moving. It reads only a few, and only of a queue with bridges.
func (a *Admin) Why(ctx context.Context, name destination.Name) (Explanation, error) {
	b, err := a.broker("why", on(See, name))
	if err != nil {
		return Explanation{}, err
	}
	d, err := b.Inspect.Diagnose(name)
	if err != nil {
		return Explanation{}, classify(err)
	}
	e := Explanation{Destination: d.Name.String(), Findings: []Finding{}}
	around := a.surroundings(ctx, b)
	e.explainBridges(ctx, around, &d)
	for _, backlog := range d.Backlogs {
		e.explainBacklog(backlog)
	}
	e.explainLimits(a, d.Blocks)
	e.explainQuota(&d)
	e.explainAccounts(b.Inspect.Accounts())
	e.explainBranches(d.Name, around.branches)
	e.explainJobs(around.jobs, &d)
	e.explainAbsence(&d)
	blocking := slices.DeleteFunc(slices.Clone(e.Findings), func(f Finding) bool { return !f.Blocking })
	e.Stuck, e.Findings = len(blocking) > 0, slices.Concat(blocking, slices.DeleteFunc(e.Findings, func(f Finding) bool { return f.Blocking }))
	e.Summary = summarize(&d, e.Stuck)
	return e, ctx.Err()
}

// isStuck is the Stuck of Why. It looks only for the findings that can be blocking, and at the bridges last, as that may
// read messages.
func (a *Admin) isStuck(ctx context.Context, around *surroundings, d *inspect.Diagnosis) bool {
	e := Explanation{stuckOnly: true}
	for _, backlog := range d.Backlogs {
		e.explainBacklog(backlog)
	}
	e.explainLimits(a, d.Blocks)
	e.explainBranches(d.Name, around.branches)
	if around.jobs.to[d.Name].count > 0 {
		e.explainJobs(around.jobs, d)
	}
	if e.Stuck || len(around.bridges) == 0 {
		return e.Stuck
	}
	var bridges Explanation // It needs its findings, as one depends on there being no other.
	bridges.explainBridges(ctx, around, d)
	return slices.ContainsFunc(bridges.Findings, func(f Finding) bool { return f.Blocking })
}

// surroundings are what bears on all destinations.
type surroundings struct {
	broker   *core.Core
	network  *network.Network
	bridges  []network.Status
	branches []txn.BranchState
	jobs     nextJobs
}

func (a *Admin) surroundings(ctx context.Context, b *core.Core) *surroundings {
	around := &surroundings{broker: b, network: a.network(), branches: b.Transactions.Branches(), jobs: readNextJobs(ctx, b)}
	if around.network != nil {
		around.bridges = around.network.Summaries()
	}
	return around
}

func (e *Explanation) add(code string, blocking bool, remedy, format string, arguments ...any) {
	if e.stuckOnly {
		e.Stuck = e.Stuck || blocking
		return
	}
	e.Findings = append(e.Findings, Finding{Code: code, Blocking: blocking, Text: fmt.Sprintf(format, arguments...), Remedy: remedy})
}

func summarize(d *inspect.Diagnosis, stuck bool) string {
	text := fmt.Sprintf("%s has %s, %d of them in flight, and %s.", d.Name, count(d.Size, "message"), d.InFlight, count(d.Consumers, "consumer"))
	if d.Name.Kind.IsTopic() {
		text = fmt.Sprintf("%s has %s, %d of them with messages, and %s.",
			d.Name, count(d.Subscribers, "subscription"), len(d.Backlogs)+d.Omitted, count(d.Consumers, "consumer"))
	}
	if d.Omitted > 0 {
		text += fmt.Sprintf(" Only the %d fullest were examined.", len(d.Backlogs))
	}
	if !stuck {
		text += " Nothing is stuck."
	}
	return text
}

var limitRemedies = map[string]string{
	"memoryLimit":           "Consume or purge its messages, or raise memoryLimit in its policyEntry.",
	"memoryUsage":           "Consume or purge the destinations that hold the memory, or raise memoryUsage.",
	"storeUsage":            "See which destination holds the disk, and consume or purge that; or raise storeUsage.",
	quota.StoreQuotaSetting: "Consume or purge the destinations of its policyEntry, or raise storeQuota there.",
	quota.SendRateSetting:   "Send more slowly, or raise maxSendRate in that userLimit.",
	"tempUsage":             "Consume the non-persistent messages that have been spooled to disk, or raise tempUsage.",
}

func (e *Explanation) explainLimits(a *Admin, blocks []inspect.Block) {
	for _, block := range blocks {
		effect := "Sends are being refused."
		if block.Waiting > 0 {
			effect = fmt.Sprintf("Producers are held, with %s waiting.", count(block.Waiting, "send"))
		}
		subject := "A destination that it feeds"
		if a.May(See, block.Destination) {
			subject = block.Destination.String()
		}
		name := quota.Bound{Setting: block.Setting, Owner: block.Owner}.Name()
		if block.Setting == quota.SendRateSetting {
			e.add("limit", true, limitRemedies[block.Setting], "%s has a sender that has met %s, which is %s a second. %s",
				subject, name, count(block.LimitBytes, "message"), effect)
			continue
		}
		e.add("limit", true, limitRemedies[block.Setting], "%s has met %s: %s are in use, and the limit is %s. %s",
			subject, name, bytesText(block.Bytes), bytesText(block.LimitBytes), effect)
	}
}

// noticeableAccounts are those that refuse or hold up clients when they are full. Others only make the broker slower.
var noticeableAccounts = []struct{ name, holders, effect, remedy string }{
	{"objects", "Destinations, subscriptions, consumers, producers and transactions", "New ones are refused.", "Delete or close those that are not needed"},
	{"transactions", "Open transactions", "One that sends more is rolled back.", "Commit more often"},
	{"unacknowledged", "The records of unacknowledged messages", "Consumers that hold many get no more.", "Acknowledge more often, lower the prefetch"},
	{"leaving", "Large messages on their way to consumers", "Further ones stay in their backlogs.", "Look for consumers that do not read"},
	{"accepted", "Messages that are in no backlog yet", "Large sends wait.", "Look for producers that a limit holds, or a slow disk"},
	{"reading", "Large messages that are being received", "Further ones wait.", "Look for producers that send slowly"},
}

// explainAccounts names the full ones. All destinations share them, so it is not known whether they hold this one up.
func (e *Explanation) explainAccounts(accounts map[string]inspect.Usage) {
	for _, account := range noticeableAccounts {
		if u := accounts[account.name]; u.Percent() >= 100 {
			e.add("account", false, account.remedy+", or raise memoryUsage.", "%s take %s in the whole broker, and memoryUsage allows them %s. %s",
				account.holders, bytesText(u.Bytes), bytesText(u.LimitBytes), account.effect)
		}
	}
}

const resolveRemedy = "Let the transaction manager recover. If it is gone for good, commit or roll back the branches by hand."

func (e *Explanation) explainBranches(name destination.Name, branches []txn.BranchState) {
	var ids []string
	sends := 0
	for _, branch := range branches {
		if n := branch.Sends[name]; n > 0 {
			ids, sends = append(ids, branchID(branch.ID)), sends+n
		}
		if branch.Damaged > 0 {
			e.add("damaged", branch.Sends[name]+branch.Acks[name] > 0,
				"See the broker's log, and check the disk or database. A commit by hand delivers the branch's other messages, and gives these up.",
				"The store cannot read %s of the prepared XA transaction %s, which may be for any destination. Its manager cannot commit it.",
				count(branch.Damaged, "message"), branchID(branch.ID))
		}
	}
	if sends > 0 {
		e.add("prepared-transaction", true, resolveRemedy, "%s will arrive only with the commit of %s: %s.",
			count(sends, "message"), count(len(ids), "prepared XA transaction"), some(ids))
	}
}

// Only a job's message tells where it goes, and the console asks every few seconds. So few jobs are read.
const whyJobs, whyJobBytes = 256, 4 << 20

// nextJobs are the first of the scheduler's jobs.
type nextJobs struct {
	to              map[destination.Name]dueJobs
	examined, total int
}

// dueJobs are some jobs, and when the first of them is due.
type dueJobs struct{ count, first int64 }

func readNextJobs(ctx context.Context, b *core.Core) nextJobs {
	next := nextJobs{to: map[destination.Name]dueJobs{}}
	var bytes int64
	for j := range b.Scheduler.Jobs(ctx, 0, 0, whyJobs) {
		next.examined++
		if j.Message != nil {
			known := next.to[j.Message.Destination]
			next.to[j.Message.Destination] = dueJobs{known.count + 1, cmp.Or(known.first, j.Due)}
		}
		if bytes += sizeOf(j.Message); bytes >= whyJobBytes {
			break
		}
	}
	next.total = b.Scheduler.Count()
	return next
}

func (e *Explanation) explainJobs(next nextJobs, d *inspect.Diagnosis) {
	jobs, first := next.to[d.Name].count, next.to[d.Name].first
	examined, total := next.examined, next.total
	if jobs == 0 {
		if examined < total && d.Size == 0 {
			e.add("scheduled", false, "List the scheduled jobs to see where the rest go.",
				"The scheduler has %s. None of the next %d is for it, and the rest were not examined.", count(total, "message"), examined)
		}
		return
	}
	amount := count(jobs, "message")
	if examined < total {
		amount = "at least " + amount
	}
	if wait := time.Until(timeOf(first)); wait > -patience {
		e.add("scheduled", false, "Wait, or remove the scheduled jobs.", "The scheduler has %s for it. The next is due in %s.", amount, durationText(wait))
	} else {
		e.add("scheduled", true, "Turn schedulerSupport on if it is off.", "The scheduler has %s for it. The first was due %s ago.", amount, durationText(-wait))
	}
}

// explainAbsence tells where the messages of an empty destination may be.
func (e *Explanation) explainAbsence(d *inspect.Diagnosis) {
	switch {
	case d.Size > 0 || len(d.Backlogs) > 0 && d.Name.Kind.IsTopic():
		return
	case d.Routed:
		e.add("routed", false, "Ask about those destinations too.", "A virtual destination or a mirror takes what is sent here to other destinations.")
	case d.Name.Kind.IsTopic() && d.Subscribers == 0:
		e.add("no-subscriber", false, "Subscribe before publishing, use a durable subscription, or send to a queue.",
			"Nobody subscribes, and a topic keeps no backlog for those who come later. It has had %s since the broker started.", count(d.Enqueued, "message"))
	}
	if d.Expired > 0 {
		e.add("expired", false, "Look in the dead-letter queue. Check the time to live, and the producers' clocks.",
			"%s expired here since the broker started.", count(d.Expired, "message"))
	}
	if d.UncommittedBytes > 0 {
		e.add("open-transaction", false, "Check that transacted producers commit.",
			"Open transactions hold %s of sends, which may be for any destination, and arrive only when they commit.", bytesText(d.UncommittedBytes))
	}
}
