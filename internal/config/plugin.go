package config

import (
	"fmt"
	"math"
	"regexp"
	"strings"

	"github.com/godwit-mq/godwit/internal/core/policy"
	"github.com/godwit-mq/godwit/internal/destination"
)

func (l *loader) pluginRules() []rule {
	p := &l.Options.Broker.Plugins
	var persistent bool
	var timestamps policy.Timestamps
	var cache policy.SelectorCache
	separator, pathProperty := "/", "BrokerPath"
	return append(l.securityPluginRules(),
		group("runtimeConfigurationPlugin", "Reloads the configuration when one of its files changes.",
			millis("checkPeriod", &l.Options.CheckPeriod, "How often the files are looked at.")),
		marker("statisticsBrokerPlugin", "Answers requests sent to `ActiveMQ.Statistics.>`.", func() { p.Statistics = true }),
		marker("forcePersistencyModeBrokerPlugin", "Sets the delivery mode of every message.", func() { p.ForcePersistent = &persistent },
			flag("persistenceFlag", &persistent, "Whether they become persistent.")),
		marker("destinationPathSeparatorPlugin", "Reads another separator as a dot in destination names.", func() { p.PathSeparator = separator },
			text("pathSeparator", &separator, "The separator.")),
		marker("timeStampingBrokerPlugin", "Stamps each message with the broker's time, and moves its expiry to match.",
			func() { p.Timestamps = &timestamps },
			millis("zeroExpirationOverride", &timestamps.DefaultTimeToLive, "The time to live of a message that has none, and the longest."),
			millis("ttlCeiling", &timestamps.MaxTimeToLive, likewise),
			flag("futureOnly", &timestamps.FutureOnly, "Leaves a message alone if it would expire sooner."),
			flag("processNetworkMessages", &timestamps.Bridged, "Also stamps the messages that come over a bridge.")),
		marker("virtualSelectorCacheBrokerPlugin", "Has selector-aware virtual topics feed a queue while its consumers are away.",
			func() { p.SelectorCache = &cache },
			flag("singleSelectorPerDestination", &cache.Single, "Remembers only the newest selector of each queue."),
			flag("ignoreWildcardSelectors", &cache.IgnoreWildcards, "Forgets selectors that have a wildcard in a `LIKE`."),
			ignored("persistFile persistInterval", "the selectors are kept in the journal")),
		l.messageRulesRule(),
		loggingRule(&p.Logging),
		discardingRule(p),
		redeliveryRule(p),
		marker("traceBrokerPathPlugin", "Adds the broker's name to a property of each message that it takes.", func() { p.PathProperty = pathProperty },
			text("stampProperty", &pathProperty, "The property.")),
		ignored("udpTraceBrokerPlugin multicastTraceBrokerPlugin connectionDotFilePlugin destinationDotFilePlugin",
			"it only reports on the broker, as loggingBrokerPlugin and advisories do"),
		ignored("destinationsPlugin", "queues are kept in the journal, and a topic is made on first use or by <destinations>"),
		refused("forcePersistencyModeBroker", "it is a part of ActiveMQ's Java code; write <forcePersistencyModeBrokerPlugin>"),
	)
}

func loggingRule(logging *policy.Logging) rule {
	var all bool
	events := policy.Logging{Connections: true, Sessions: true}
	return marker("loggingBrokerPlugin", "Logs what clients do.", func() {
		if *logging = events; all {
			*logging = policy.Logging{Connections: true, Sessions: true, Consumers: true, Producers: true, Transactions: true, Internal: true}
		}
	},
		flag("logAll", &all, "Logs all of the following."),
		flag("logConnectionEvents", &events.Connections, "Log those events."),
		flag("logSessionEvents", &events.Sessions, likewise),
		flag("logConsumerEvents", &events.Consumers, "Log those, with [lines about messages](plugins.md#logging)."),
		flag("logProducerEvents", &events.Producers, likewise),
		flag("logTransactionEvents", &events.Transactions, likewise),
		flag("logInternalEvents", &events.Internal, likewise),
		ignored("logMessageEvents", "it does nothing in ActiveMQ either"),
		ignored("perDestinationLogger", "there is one log, whose records name their destination"),
	)
}

func discardingRule(p *policy.Plugins) rule {
	discard := policy.DiscardDead{All: true, TemporaryQueues: true, TemporaryTopics: true, ReportEvery: 1000}
	return marker("discardingDLQBrokerPlugin", "Drops messages that would be dead-lettered.", func() { p.DiscardDead = &discard },
		flag("dropAll", &discard.All, "Whose dead letters are dropped."),
		flag("dropTemporaryQueues", &discard.TemporaryQueues, likewise),
		flag("dropTemporaryTopics", &discard.TemporaryTopics, likewise),
		value("dropOnly", &discard.Only, "text", parsePatterns,
			"Those of the destinations whose whole name matches one of these regular expressions, which spaces separate.").withDefault(""),
		count("reportInterval", &discard.ReportEvery, "Logs a line after so many; 0 is never."),
	)
}

func parsePatterns(text string) (patterns []*regexp.Regexp, err error) {
	for field := range strings.FieldsSeq(text) {
		pattern, err := regexp.Compile(field)
		if err == nil {
			pattern, err = regexp.Compile("^(?:" + field + ")$")
		}
		if err != nil {
			return nil, fmt.Errorf("%w; use RE2 syntax, which has no look-around or back-references", err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

func redeliveryRule(p *policy.Plugins) rule {
	redelivery := policy.Redelivery{DeadLetterExhausted: true, DeadLetterUnmatched: true}
	return marker("redeliveryPlugin", "Delivers a poisoned message again later.", func() { p.Redelivery = &redelivery },
		flag("sendToDlqIfMaxRetriesExceeded", &redelivery.DeadLetterExhausted, "With `false`, a message that has used up its redeliveries, or has no policy, is dropped."),
		flag("fallbackToDeadLetter", &redelivery.DeadLetterUnmatched, likewise),
		oneOf("redeliveryPolicyMap", group("redeliveryPolicyMap", "",
			listOf("redeliveryPolicyEntries entries", redeliveryPolicyRule(func(entry policy.RedeliveryEntry) error {
				redelivery.Policies = append(redelivery.Policies, entry)
				return needPattern(entry.Pattern)
			})),
			oneOf("defaultEntry", redeliveryPolicyRule(func(entry policy.RedeliveryEntry) error {
				redelivery.Default = &entry.Policy
				return nil
			})),
		)),
	)
}

func redeliveryPolicyRule(add func(policy.RedeliveryEntry) error) rule {
	return element("redeliveryPolicy", "Spaces out the redeliveries of some destinations.", func(*node) scope {
		var pattern destination.Name
		p := policy.DefaultRedeliveryPolicy()
		return scope{rules: append(entryRules(&pattern),
			between("maximumRedeliveries", &p.MaxRedeliveries, -1, math.MaxInt32, "How many there may be; -1 is any number."),
			millis("initialRedeliveryDelay", &p.InitialDelay, "The delay before the first, and before each later one."),
			millis("redeliveryDelay", &p.Delay, likewise),
			flag("useExponentialBackOff", &p.BackOff, "Multiplies the delay each time, by that factor and up to that limit."),
			factor("backOffMultiplier", &p.Multiplier, likewise),
			millis("maximumRedeliveryDelay", &p.MaxDelay, likewise).withDefault("-1"),
			flag("useCollisionAvoidance", &p.AvoidCollisions, "Varies each delay but the first at random, by up to that much."),
			between("collisionAvoidancePercent", &p.SpreadPercent, 0, 100, likewise),
			ignored("preDispatchCheck", "it applies only in a client"),
		), finish: func() error { return add(policy.RedeliveryEntry{Pattern: pattern, Policy: p}) }}
	})
}
