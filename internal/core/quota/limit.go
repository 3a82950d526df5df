package quota

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/core/failure"
	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/store"
	"github.com/godwit-mq/godwit/internal/usage"
)

// QuietPeriod is how long senders have to go unhindered before a limit that holds them is reported again.
const QuietPeriod = 30 * time.Second

const storeUsage = "storeUsage"

// SendRateSetting is the Setting of a Limit on how fast a user or a group sends.
const SendRateSetting = "maxSendRate"

// Reached is a limit that leaves no room. It is no error yet: broker.Batch.Meet decides whether it holds a message back.
type Reached struct {
	Bound
	// Used returns how much of the resource is in use now.
	Used func() int64
}

// Limit is the error of a send that a limit holds back.
type Limit struct {
	Reached
	// Destination is the one that has met the limit. Policy and Account are its own, and nil only in CheckMove's error,
	// which makes no sender wait.
	Destination destination.Name
	Policy      *policy.Policy
	Account     *Account
}

// Bound identifies a limit. The senders that have reached the same one wait together.
type Bound struct {
	// Setting is its name in activemq.xml.
	Setting string
	// Owner is set for a share: it names the policy entry, the user or the group.
	Owner string
	// Bytes is in messages a second if the Setting is SendRateSetting.
	Bytes int64
	// Meter, unless it is nil, tells at once when there is room. Of tells apart others with the same setting.
	Meter *usage.Meter
	Of    any
}

// Name returns the setting, with its owner if it has one.
func (b Bound) Name() string {
	if b.Owner == "" {
		return b.Setting
	}
	return b.Setting + " of " + b.Owner
}

func (l *Limit) Error() string {
	if l.Setting == SendRateSetting {
		return fmt.Sprintf("%s has reached its limit of %d messages a second, so %s takes no more from it yet", l.Name(), l.Bytes, l.Destination)
	}
	return fmt.Sprintf("%s has reached its limit of %d bytes, so %s takes no more messages until some are consumed",
		l.Name(), l.Bytes, l.Destination)
}

func (*Limit) Unwrap() error { return failure.ErrLimit }

// IsReached reports whether the limit still holds.
func (r Reached) IsReached() bool { return r.Used() >= r.Bytes }

// IsForStore reports whether it is storeUsage.
func (b Bound) IsForStore() bool { return b.Setting == storeUsage }

// LacksSpace reports whether a batch was refused for a full disk, for storeUsage or for a storeQuota.
func LacksSpace(err error) bool {
	l, isLimit := errors.AsType[*Limit](err)
	return errors.Is(err, store.ErrFull) || isLimit && (l.IsForStore() || l.Setting == StoreQuotaSetting)
}

// Account is one destination's part in the limits.
type Account struct {
	// Memory is a part of Meters.Memory.
	Memory *usage.Meter
	// BlockedSends counts the sends and commits that have had to wait for a limit. BlockedMillis adds up the waits that have ended.
	BlockedSends, BlockedMillis atomic.Int64
	// Overlong counts the sends that have taken a transaction past maxUncommittedCount.
	Overlong atomic.Int64
	// blockedAt is when a limit last held up a sender, and refusal the limit that last made a send fail.
	blockedAt atomic.Int64
	refusal   atomic.Pointer[Limit]
}

// NoteBlocked notes that a limit holds up a sender, and reports whether that is the first for a QuietPeriod.
func (a *Account) NoteBlocked(nowMillis int64) bool {
	return nowMillis-a.blockedAt.Swap(nowMillis) >= QuietPeriod.Milliseconds()
}

// NoteRefusal notes that a limit has made a send fail.
func (a *Account) NoteRefusal(l *Limit) { a.refusal.Store(l) }

// Refusal returns the limit that has lately made a send fail, if that is still reached.
func (a *Account) Refusal() *Limit {
	if l := a.refusal.Load(); l != nil && l.IsReached() && time.Since(time.UnixMilli(a.blockedAt.Load())) < QuietPeriod {
		return l
	}
	return nil
}
