package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/store"
)

// timeline puts the arrivals of some copies, in the order of their keys, together with their later steps.
func timeline(copies []copyOf, later []step) []Step {
	type keyed struct {
		Step
		key store.Key
	}
	var all []keyed
	for i, each := range copies {
		for _, s := range arrivalSteps(each, i > 0 && copies[i-1].key == each.key) {
			all = append(all, keyed{s, each.key})
		}
	}
	told := make([]bool, len(all))
	for _, each := range later {
		// Where both ends of a move have history, its arrival tells of it, and has the earlier time.
		departure, isTold := stepOf(each), false
		for i := range told {
			if s := &all[i]; !told[i] && s.key > each.key && s.isArrivalOf(departure) {
				departure.At, departure.To = s.At, s.To
				s.Step, told[i], isTold = departure, true, true
				break
			}
		}
		if !isTold {
			all = append(all, keyed{departure, each.key})
		}
	}
	slices.SortStableFunc(all, func(x, y keyed) int { return cmp.Or(x.At.Compare(y.At), cmp.Compare(x.key, y.key)) })
	steps := make([]Step, len(all))
	for i, each := range all {
		steps[i] = each.Step
	}
	return steps
}

// isArrivalOf reports whether the step can be the other end of a departure. A subscription may be named by a pattern.
func (s *Step) isArrivalOf(departure Step) bool {
	from := departure.Destination
	return s.Action == departure.Action && !s.To.IsZero() && !s.At.After(departure.At) &&
		(s.Destination == from || s.Destination.Kind.IsTopic() && from.Kind.IsTopic())
}

// arrivalSteps tells of an arrival. One that routing has brought about is two steps, of which the first may have been told.
func arrivalSteps(arrived copyOf, isBegun bool) (steps []Step) {
	first, named := stepOf(arrived.step), arrived.message.Destination
	first.Destination = named
	if !arrived.other.IsZero() {
		first.Destination, first.To = arrived.other, named
	}
	if job, isJob := jobOf(arrived.message); isJob && arrived.action == info.Scheduled {
		first.Detail = "due " + time.UnixMilli(job.Due).UTC().Format(time.RFC3339)
	}
	if !isBegun {
		steps = append(steps, first)
	}
	if arrived.where != named && arrived.action != info.Scheduled {
		steps = append(steps, Step{At: first.At, Action: info.Routed, Destination: named, To: arrived.where})
	}
	return steps
}

func stepOf(s step) Step {
	return Step{
		At: time.UnixMicro(s.at), Action: s.action, Destination: s.where, To: s.other, ClientID: s.subscriber, Subscription: s.subscription,
		Client: s.client, Consumer: s.consumer, Operator: s.operator, Detail: s.detail, Redeliveries: s.redeliveries,
	}
}
