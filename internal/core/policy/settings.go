// Package policy has the settings of a broker, and finds the policy that applies to a name.
package policy

import (
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/route"
	"github.com/godwit-mq/godwit/internal/security"
)

// Settings are what activemq.xml says about the broker itself. Start from DefaultSettings.
type Settings struct {
	Name string
	// ID is made up at each start if it is empty.
	ID string

	Advisories bool
	// AnonymousProducerAdvisories also announces producers without a destination.
	AnonymousProducerAdvisories bool
	Scheduler                   bool
	MaxSchedulerRepeats         int64
	// AutoCreateTemporary lets a send make a temporary destination that does not exist.
	AutoCreateTemporary bool

	// RejectDurables refuses every consumer of a durable subscription.
	RejectDurables bool
	// OfflinePersistentOnly has a durable subscription without a consumer collect only persistent messages.
	OfflinePersistentOnly bool
	// MaxUncommitted, unless it is 0, is how many messages one transaction may send.
	MaxUncommitted int

	// DeadLetterQueues are marked as such, though no policy may name them.
	DeadLetterQueues []destination.Name
	// Destinations are made at start-up, and never collected.
	Destinations []destination.Name
	// The most specific of the Policies that match a destination applies whole. DefaultPolicy applies if none does.
	Policies      []Entry
	DefaultPolicy Policy
	// Adjustments are never in a file, and so last until the next reload.
	Adjustments map[destination.Name]Adjustment
	Routes      route.Settings
	Limits      Limits
	UserLimits  []UserLimit
	Plugins     Plugins
	Security    Security
	Intercept   intercept.Settings
	// VirtualDemand announces the consumers of what virtual destinations feed as consumers of those.
	// VirtualDemandOfQueues counts each queue as such a consumer.
	VirtualDemand, VirtualDemandOfQueues bool
	// LocalVirtualTopics are those of Routes that do not copy what has come over a bridge.
	LocalVirtualTopics []route.VirtualTopic

	// CollectPeriod is how often inactive destinations are looked for; 0 is never.
	CollectPeriod time.Duration
	// MaxCollected is how many of them are removed each time; 0 is all.
	MaxCollected int
	// OfflineTimeout, unless it is 0, deletes a durable subscription that has been offline for so long.
	// OfflineCheckPeriod is how often that is checked.
	OfflineTimeout, OfflineCheckPeriod time.Duration
}

// DefaultSettings returns the settings of a broker without a configuration file.
func DefaultSettings() Settings {
	return Settings{
		Name: "localhost", Advisories: true, Scheduler: true, MaxSchedulerRepeats: 1000,
		DefaultPolicy: Default(), Routes: route.DefaultSettings(), OfflineCheckPeriod: 5 * time.Minute,
		Limits: Limits{MemoryBytes: 1 << 30, TempBytes: 50 << 30},
	}
}

// Limits are the broker-wide limits. A size of 0 is no limit.
type Limits struct {
	// MemoryBytes bounds the messages that have to stay in memory, with those of open transactions.
	MemoryBytes int64
	StoreBytes  int64
	// TempBytes bounds the non-persistent messages that are spooled to disk.
	TempBytes int64
	WhenFull  WhenFull
}

// Scale lowers an allowance of memory beside MemoryBytes in step with that limit, once it is under 512 MiB,
// but not below least.
func (l Limits) Scale(ample, least int64) int64 {
	const ampleMemoryBytes = 512 << 20
	if l.MemoryBytes == 0 {
		return ample
	}
	return max(ample*min(l.MemoryBytes, ampleMemoryBytes)/ampleMemoryBytes, least)
}

// WhenFull is what happens to a send that meets a limit. By default it waits for as long as it takes.
type WhenFull struct {
	// Fail refuses it at once. Otherwise FailAfter, unless it is 0, refuses it after so long.
	Fail      bool
	FailAfter time.Duration
}

// Security decides who may connect and what they may do. Without an Authenticator anybody may connect, and without an
// Authorizer they may do anything.
type Security struct {
	Authenticator security.Authenticator
	Authorizer    security.Authorizer
	// Grants, unless it is nil, allows more than the Authorizer does.
	Grants security.Authorizer
	// Watched are the parts of the Authenticator whose users change without a reload.
	Watched []security.Watched
	// PopulateUserID overwrites the JMSXUserID of each message with its sender's login.
	PopulateUserID bool
	// UserIDIsClaimed has it use the name that the sender gave, even if the Authenticator did not check that.
	UserIDIsClaimed bool
}
