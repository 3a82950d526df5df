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
	// Temp is the spool.
	Temp Usage `json:"temp"`
	// Holders are the largest first. A message that several hold is stored once, but counts for each. The store also
	// has its index, and space that it has yet to reclaim.
	Holders []Holder `json:"holders"`
	// Folder is nil if the broker has no data folder.
	Folder *Folder `json:"folder,omitempty"`
}

// Holder is a backlog that has messages on disk.
type Holder struct {
	// Kind is queue, subscription, scheduler, transaction, retained, session, or waiting for sends that wait for a limit.
	Kind string `json:"kind"`
	// Destination is a queue, or the topic of a subscription.
	Destination  string `json:"destination,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Subscription string `json:"subscription,omitempty"`
	Messages     int64  `json:"messages"`
	// Bytes are those of the messages as their senders encoded them. SpooledBytes is the part that is in the spool.
	Bytes        int64 `json:"bytes"`
	SpooledBytes int64 `json:"spooledBytes"`
}

// Disk lists what holds the space of the store and the spool. It reads no message.
func (a *Admin) Disk() (Disk, error) {
	b, err := a.broker("show disk", role(Monitor))
	if err != nil {
		return Disk{}, err
	}
	holders, resources := b.Inspect.Holders(), b.Inspect.Resources()
	disk := Disk{Store: usageOf(resources.Store), Temp: usageOf(resources.Temp), Holders: make([]Holder, len(holders))}
	for i, h := range holders {
		disk.Holders[i] = Holder{Kind: h.Kind, Destination: h.Destination.String(), ClientID: h.ClientID, Subscription: h.Subscription,
			Messages: h.Stored.Messages + h.Spooled.Messages, Bytes: h.Stored.Bytes + h.Spooled.Bytes, SpooledBytes: h.Spooled.Bytes}
	}
	slices.SortFunc(disk.Holders, func(x, y Holder) int {
		return cmp.Or(cmp.Compare(y.Bytes, x.Bytes), cmp.Compare(x.Destination, y.Destination), cmp.Compare(x.ClientID, y.ClientID))
	})
	if path := b.Options.DataDirectory; path != "" {
		disk.Folder = measureFolder(path)
	}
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
