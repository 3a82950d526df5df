// Package store says what the broker needs from storage. Its subpackages implement it, and storetest checks them.
//
// A store holds backlogs. A backlog is a definition, which only the broker can read, and a set of keys. Each key stands
// for a message, and a message's payload is kept once, for as long as any backlog holds a key to it. Queues, durable
// subscriptions and prepared transactions are all backlogs, so a store knows nothing of them.
package store

import (
	"errors"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/godwit-mq/godwit/internal/message"
)

// Errors that a batch can end with. Any other error means that the store has failed and will confirm nothing more.
var (
	// ErrFull refuses a batch that adds messages, for lack of space. The store goes on, and the batch has had no effect.
	ErrFull = errors.New("the store is full")
	// ErrClosed refuses a batch that came after Close.
	ErrClosed = errors.New("the store is closed")
)

// ErrDamaged is the cause of an error from Read that trying again will not cure.
var ErrDamaged = errors.New("a stored message is damaged")

// ErrAway is the cause of an error from Read that may pass, as the messages are on a server that does not answer.
var ErrAway = errors.New("the store cannot be reached")

// MaxBatchBytes limits the payloads of one batch, taken together.
const MaxBatchBytes = 1 << 30

// UnhurriedDelay is how long a batch that asks for no sync may wait for one.
const UnhurriedDelay = 4 * time.Millisecond

// BacklogID identifies a backlog. The broker never gives one id to two backlogs.
type BacklogID uint64

// Key is a message's place in a backlog: a rank in the top four bits, above the message's sequence number.
// Keys sort in dispatch order.
type Key = uint64

const rankShift = 60

// MaxRank is the highest rank that a key can have.
const MaxRank = message.MaxPriority

// KeyOf joins a rank and a sequence number.
func KeyOf(rank uint8, sequence uint64) Key { return uint64(rank)<<rankShift | sequence }

// SequenceOf returns the sequence number in a key.
func SequenceOf(key Key) uint64 { return key & (1<<rankShift - 1) }

// Keys is a set of keys, which costs between a few bits and two bytes for each.
type Keys = roaring64.Bitmap

// Ref is one message in one backlog.
type Ref struct {
	Backlog BacklogID
	Key     Key
}

// Definition creates a backlog, or replaces the definition of one and keeps its keys.
type Definition struct {
	Backlog BacklogID
	Data    []byte
}

// Target is a backlog that gets a new message, and the message's rank there.
type Target struct {
	Backlog BacklogID
	Rank    uint8
}

// Add is a new message.
type Add struct {
	// Sequence is greater than that of every message appended before, though not always by one.
	Sequence uint64
	Format   byte
	Payload  []byte
	// Targets that are not defined are skipped.
	Targets []Target
	// Origin, unless it is zero, lets the store recognise a message that is sent again.
	Origin Origin
	// Duplicate is set by the store if an earlier batch had the same Origin, whether or not that message has been
	// removed since. The message is then not added.
	Duplicate bool

	// checksum is the CRC32C of Payload, if isPrepared.
	checksum   uint32
	isPrepared bool
}

// Batch is a change that is stored whole or not at all. Its parts apply in the order of the fields.
// An empty batch still completes in its turn, after all that came before it is durable.
type Batch struct {
	Defines []Definition
	Adds    []Add
	// Removes of keys that are absent are ignored.
	Removes []Ref
	// Drops delete backlogs with all their keys.
	Drops []BacklogID

	// After, unless it is zero, is the Origin of a message in an earlier batch. If that was not stored, new messages in
	// this batch are refused with ErrFull, so that they cannot pass it. It is not stored, and the store may clear it.
	After Origin

	// Purpose decides how full the store may be and still take the Adds. It is not stored.
	Purpose Purpose

	// Snapshot, unless it is nil, is set by the store to a snapshot of its contents just after this batch.
	Snapshot *Snapshot

	// Admit asks the store to decide within Append whether it will take the batch. A store that can, and is set up to,
	// then sets Admitted before Append returns, on the caller's goroutine, and never touches it again. That promises
	// that no Add is a duplicate and that the batch is not refused, so only a failure of the store can keep it from
	// becoming durable; and that Read and Remove know its messages from then on, even before they are written.
	// A store that leaves Admitted unset treats the batch like any other.
	Admit, Admitted bool
	// Unhurried, on a batch that is Admitted, asks for no sync of its own. It completes with the next batch that does,
	// and at the latest with a sync that begins UnhurriedDelay after its Append.
	Unhurried bool

	// Owner is for the caller, to recognise the batch when it completes.
	Owner any
	// Err is the outcome, set by the store.
	Err error
}

// Backlog is what a store holds under one id.
type Backlog struct {
	Definition []byte
	Keys       *Keys
}

// Contents is what a store held at one moment.
type Contents struct {
	Backlogs map[BacklogID]Backlog
	// LastSequence and LastBacklog are the highest that were ever stored.
	LastSequence uint64
	LastBacklog  BacklogID
}

// Store keeps backlogs. Its methods are safe for concurrent use.
type Store interface {
	// Start is called once, before the other methods. It returns the contents, which the caller may keep and change.
	//
	// From then on the store calls completed with the batches that have become durable or failed: in the order of their
	// appending, from one goroutine at a time, never from inside Append, and holding no lock. The slice is valid only
	// during the call. completed may call Append and Remove; it must not block.
	Start(completed func([]*Batch)) Contents

	// Append queues a batch and returns at once. The caller leaves the batch alone until it completes, and bounds how
	// much it has outstanding.
	Append(batch *Batch)

	// Remove is like appending a batch of one removal that nobody waits for. It costs no sync of its own, so a power
	// cut may undo it until a later batch completes.
	Remove(ref Ref)

	// Read calls visit for each of the keys in turn, until visit returns false. The payload is valid only during the
	// call. It skips a key that the store does not know, and may skip one that no backlog holds any more. It blocks
	// while the disk is read.
	Read(keys []Key, visit func(key Key, format byte, payload []byte) bool) error

	// Usage returns the bytes in use. It is cheap.
	Usage() int64

	// Close completes what was appended, makes all removals durable and releases the store.
	Close() error
}
