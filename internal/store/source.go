package store

import (
	"context"
	"errors"
)

// ErrDeposed is the cause with which a store stops because its broker may no longer be the master.
// A batch that ends with it may or may not have been stored, so the broker ends its client's connection in place of an answer.
var ErrDeposed = errors.New("this broker is no longer the master")

// Source hands a store to one broker at a time, the master, while the others stand by.
type Source interface {
	// Acquire waits until this broker is the master, and returns the store, which has not been started.
	// It can be called again once that store is closed.
	//
	// If the store ceases to confirm batches, it calls stopped with the reason: at most once, and not after its Close
	// has returned. stopped does not block.
	Acquire(ctx context.Context, stopped func(error)) (Store, error)

	// Status can be called at any time, from any goroutine.
	Status() Status

	// Close is called last, when no store is open and no Acquire is under way.
	Close() error
}

// NewestFormat numbers all that this release can read from a store: records, definitions and messages. It goes up with any
// change that the release before could not read. What is new is then written only where Status.Format allows it.
//
// 2 has history, and the record of a mirrored site.
const NewestFormat = 2

// Status is a broker's place among those that share a store.
type Status struct {
	Master bool
	// Leader names the master, if it is known. Waiting says what a standby is waiting for.
	Leader, Waiting string
	// Following is set on a replica that votes, hears a leader, and has caught up with it.
	Following bool
	// Lag is how many entries of a replicated log this broker has yet to store. It means nothing if LagUnknown is set.
	Lag        uint64
	LagUnknown bool
	// Members are the replicas, this one among them.
	Members []Member
	// Format is the newest that a group may store, since all its members can read it. It never goes down.
	// It is 0 where there is no group, and NewestFormat may be stored.
	Format int
}

// Member is a replica, as the one that reports it sees it. Only the leader knows the Lag of the others.
type Member struct {
	Address                 string
	Self, Voting, Reachable bool
	Lag                     uint64
	LagUnknown              bool
	// Version is its release, or empty if that is unknown.
	Version string
}

// Group is a Source whose members can be changed, on the master, while it serves.
type Group interface {
	AddMember(ctx context.Context, address string) error
	RemoveMember(ctx context.Context, address string) error
}
