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

// Status is a broker's place among those that share a store.
type Status struct {
	Master bool
	// Leader names the master, if it is known. Waiting says what a standby is waiting for.
	Leader, Waiting string
	// Lag is how many entries of a replicated log this broker has yet to store.
	Lag uint64
	// Members are the replicas, this one among them.
	Members []Member
}

// Member is a replica. Only the leader knows the Lag and Reachable of the others.
type Member struct {
	Address                 string
	Self, Voting, Reachable bool
	Lag                     uint64
}

// Group is a Source whose members can be changed, on the master, while it serves.
type Group interface {
	AddMember(ctx context.Context, address string) error
	RemoveMember(ctx context.Context, address string) error
}
