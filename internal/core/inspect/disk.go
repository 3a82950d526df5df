package inspect

import (
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/core/commit"
	"github.com/godwit-mq/godwit/internal/core/tally"
	"github.com/godwit-mq/godwit/internal/destination"
)

// Holder is a backlog, with what it holds on disk. A message counts as its sender encoded it, in each backlog that has it.
type Holder struct {
	// Kind is queue, subscription, scheduler, transaction, retained, session, history, or waiting for the sends that wait
	// for a limit. The other parts of history are named after it, as in "history steps".
	Kind                   string
	Destination            destination.Name
	ClientID, Subscription string
	// Stored is in the store, and Spooled in the spool.
	Stored, Spooled tally.Size
}

// Holders describes the backlogs that have messages on disk, in no order. It is exact, and reads no message.
func (in *Inspector) Holders() (holders []Holder) {
	for _, bl := range in.broker.Log.Backlogs() {
		h := holderOf(bl)
		if h.Stored.Messages+h.Spooled.Messages == 0 {
			continue
		}
		if !bl.Durable {
			h.Destination = in.nameOf(bl)
		}
		holders = append(holders, h)
	}
	return holders
}

// nameOf is for a temporary queue or a plain subscription, whose definition does not name it.
func (in *Inspector) nameOf(bl *commit.Backlog) destination.Name {
	r := in.broker.RLock()
	defer r.RUnlock()
	if found := r.Backlog(bl.ID); found != nil {
		return found.Name
	}
	return destination.Name{}
}

func holderOf(bl *commit.Backlog) (h Holder) {
	switch d := bl.Described().(type) {
	case nil:
		h.Kind = "waiting"
	case *catalog.Queue:
		h = Holder{Kind: d.Kind(), Destination: d.Destination()}
	case *catalog.Subscription:
		h = Holder{Kind: "subscription", Destination: d.Destination(), ClientID: string(d.ClientID), Subscription: string(d.Name)}
	case *catalog.Session:
		h = Holder{Kind: d.Kind(), ClientID: string(d.ClientID)}
	case *catalog.History:
		h = Holder{Kind: d.Kind(), Destination: d.Destination()}
		if h.Destination.IsZero() {
			h.Kind += " " + string(d.Part)
		}
	case *catalog.Branch:
		h.Kind = "transaction"
	default:
		h.Kind = d.Kind()
	}
	h.Stored, h.Spooled = bl.OnDisk()
	return h
}

// DiskBytes is what some backlogs hold in the store and in the spool.
type DiskBytes struct{ StoredBytes, SpooledBytes int64 }

func (d *DiskBytes) addBacklog(bl *commit.Backlog) {
	stored, spooled := bl.OnDisk()
	d.StoredBytes += stored.Bytes
	d.SpooledBytes += spooled.Bytes
}
