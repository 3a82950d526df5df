package broker

import (
	"errors"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
	"github.com/godwit-mq/godwit/internal/store"
)

// A change that drains a backlog often has to write first. It says so in its batch's Purpose, and may then use the
// disk space that the store keeps from senders. This file applies storeUsage to such changes in the same way.

const storeUsageSetting = "storeUsage"

// storeUsagePercent is how far copies may take the store, in percent of storeUsage.
var storeUsagePercent = map[store.Purpose]int64{store.DeadLettering: 125, store.Moving: 150}

// checkStoreUsage returns the limit that keeps a change from taking messages out of a backlog and storing them elsewhere.
//
// A change that frees about as much as it writes passes however full the store is. Others are bounded: a message that
// fifty subscriptions share is stored once, but each of its dead letters is a copy.
func (ch *change) checkStoreUsage(from *backlog, freedBytes int64) error {
	b, written := ch.broker, int64(0)
	for i := range ch.parcels {
		written += int64(len(ch.parcels[i].message.Wire))
	}
	paysForItself := written <= freedBytes+freedBytes/4
	whole := &store.Share{Usage: b.store.Usage, LimitBytes: b.rules.Load().Limits.StoreBytes}
	for i := range ch.parcels {
		for _, put := range ch.parcels[i].puts {
			share := put.backlog.share()
			if put.entry.Tier != queue.InStore || paysForItself && (share == nil || share == from.share()) {
				continue
			}
			for _, bounded := range []*store.Share{share, whole} {
				if ch.overdraws(bounded) {
					return &limit{setting: storeUsageSetting, destination: ch.parcels[i].message.Destination, bytes: bounded.LimitBytes, used: bounded.Usage}
				}
			}
		}
	}
	return nil
}

// overdraws reports whether a part of the store, which may be nil, is as full as the change's purpose allows.
func (ch *change) overdraws(part *store.Share) bool {
	if part == nil || part.LimitBytes <= 0 {
		return false
	}
	return (part.Usage()+ch.broker.unwritten.Used())*100/part.LimitBytes >= storeUsagePercent[ch.stored.Purpose]
}

// share returns the part of the store that limits the backlog, or nil.
func (bl *backlog) share() *store.Share {
	if shareOf := bl.broker.options.ShareOf; shareOf != nil {
		return shareOf(bl.id)
	}
	return nil
}

// freedBy returns the bytes that the store is sure to free when a message leaves its backlog. A message that was sent
// to another destination, such as a topic, may be in other backlogs too.
func freedBy(d *queue.Delivery, m *message.Message) int64 {
	if m == nil || !d.Stored() || m.Destination != backlogOf(d).name {
		return 0
	}
	return int64(len(m.Wire))
}

// lacksSpace reports whether a change was refused for a full disk or for storeUsage.
func lacksSpace(err error) bool {
	l, isLimit := errors.AsType[*limit](err)
	return errors.Is(err, store.ErrFull) || isLimit && l.setting == storeUsageSetting
}

// moveAsSpaceAllows moves so many messages, a range at a time, and returns how many were moved. On a full store the
// space for later messages comes from moving earlier ones, so it takes smaller steps and waits for the store to free it.
func (b *Broker) moveAsSpaceAllows(end int, move func(first, end int) (int, error)) (moved int, err error) {
	const pause, patience = 250 * time.Millisecond, 10 * time.Second
	first, step, waited := 0, end, time.Duration(0)
	for first < end {
		last := min(first+step, end)
		count, err := move(first, last)
		switch {
		case err == nil:
			moved, first, waited = moved+count, last, 0
			step *= 2
		case !lacksSpace(err) || waited >= patience:
			return moved, err
		case last-first > 1:
			step = (last - first) / 2
		case b.pause(pause):
			waited += pause
		default:
			return moved, ErrStopped
		}
	}
	return moved, nil
}
