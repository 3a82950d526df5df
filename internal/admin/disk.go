package admin

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/godwit-mq/godwit/internal/core"
)

// Disk tells what holds the store's space.
type Disk struct {
	Store Usage `json:"store"`
	// Holders are the largest first. A message that several hold is stored once, but counts for each. The store also
	// has its index, and space that it has yet to reclaim.
	Holders []Holder `json:"holders"`
}

// Holder is a backlog that has stored messages.
type Holder struct {
	// Kind is queue, subscription, scheduler, transaction, retained or session.
	Kind string `json:"kind"`
	// Destination is a queue, or the topic of a subscription.
	Destination  string `json:"destination,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Messages     int64  `json:"messages"`
	// Bytes comes from a sample of the messages if Estimated is set.
	Bytes     int64 `json:"bytes"`
	Estimated bool  `json:"estimated"`
}

// Disk works out what holds the store's space. It reads a bounded sample, so it is for a click and not for a poll.
func (a *Admin) Disk(ctx context.Context) (Disk, error) {
	b, err := a.broker("show disk", role(Monitor))
	if err != nil {
		return Disk{}, err
	}
	footprints, err := b.Inspect.Footprints(ctx)
	if err != nil {
		return Disk{}, classify(err)
	}
	disk := Disk{Store: usageOf(b.Inspect.Resources().Store), Holders: make([]Holder, len(footprints))}
	for i, f := range footprints {
		disk.Holders[i] = Holder{Kind: f.Kind, Destination: f.Destination.String(), ClientID: f.ClientID, Subscription: f.Subscription,
			Messages: f.Messages, Bytes: f.Bytes, Estimated: f.Estimated}
	}
	slices.SortFunc(disk.Holders, func(x, y Holder) int {
		return cmp.Or(cmp.Compare(y.Bytes, x.Bytes), cmp.Compare(x.Destination, y.Destination), cmp.Compare(x.ClientID, y.ClientID))
	})
	return disk, nil
}

// Backup writes a consistent copy of the store, while the broker serves.
func (a *Admin) Backup(ctx context.Context, to io.Writer) error {
	return a.change("back up", "", role(Administrator), func(*core.Core) error {
		if a.options.Backup == nil {
			return fail(ErrConflict, "this broker's store cannot be backed up")
		}
		return a.options.Backup(ctx, to)
	})
}
