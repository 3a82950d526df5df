package config

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
)

// Reasons and remedies that several tables share.
const (
	jvmOnly    = "it concerns only the JVM"
	fixedJMX   = "the beans are fixed, and served only over Jolokia"
	noTuning   = "it tunes a mechanism that Godwit does not have"
	noJavaCode = "it needs Java code, which cannot run in Godwit; remove it"
	noStandby  = "a slave without a store in common is gone from ActiveMQ too; remove it, and share a store or use <replicatedStore>"
)

func (l *loader) brokerScope(at *node) scope {
	s := &l.Options.Broker
	storage := l.newStorage()
	var hostName bool
	l.later(at, func() (err error) {
		if hostName && s.Name == "localhost" {
			s.Name, err = os.Hostname()
		}
		storage.settle()
		return err
	})
	return scope{rules: slices.Concat([]rule{
		value("brokerName name", &s.Name, "text", parseBrokerName,
			"Characters other than letters, digits and `._-:` become `_`."),
		flag("useLocalHostBrokerName", &hostName, "Uses the machine's name in place of `localhost`."),
		text("brokerId", &s.ID, "The id that clients are told. Without it, each start makes one up."),
		flag("advisorySupport", &s.Advisories, "Publishes advisory messages."),
		flag("anonymousProducerAdvisorySupport", &s.AnonymousProducerAdvisories, "Also announces producers that have no destination."),
		flag("schedulerSupport", &s.Scheduler, "Honours the scheduling headers of messages."),
		count("maxSchedulerRepeatAllowed", &s.MaxSchedulerRepeats, "The most repeats that a scheduled message may ask for."),
		flag("allowTempAutoCreationOnSend", &s.AutoCreateTemporary, "Lets a send make a temporary destination that does not exist."),
		millis("schedulePeriodForDestinationPurge", &s.CollectPeriod, "How often inactive destinations are removed, and how many at most."),
		limit("maxPurgedDestinationsPerSweep", &s.MaxCollected, likewise),
		millis("offlineDurableSubscriberTimeout", &s.OfflineTimeout, "How long a durable subscription may be offline before it is deleted, and how often that is checked.").
			withDefault("-1"),
		period("offlineDurableSubscriberTaskSchedule", &s.OfflineCheckPeriod, likewise),
		flag("populateJMSXUserID", &s.Security.PopulateUserID, "Sets `JMSXUserID` on each message to its sender's login."),
		inverse("restartAllowed", &l.Options.NoRestart, "Lets an operator [restart the broker](jmx.md#changes) through the HTTP port."),
		flag("rejectDurableConsumers", &s.RejectDurables, "Refuses every consumer of a durable subscription."),
		inverse("keepDurableSubsActive", &s.OfflinePersistentOnly, "With `false`, an offline durable subscription collects only persistent messages."),
		limit("maxUncommittedCount", &s.MaxUncommitted, "How many messages a transaction may send. One more fails, and rolls it back."),
		listOf("destinations", markedDestinationRules("A destination that is made at start-up.", func(name destination.Name, deadLetters bool) error {
			members, err := name.Members()
			if deadLetters {
				s.DeadLetterQueues = append(s.DeadLetterQueues, members...)
			}
			s.Destinations = append(s.Destinations, members...)
			return err
		})...).lastCounting(),
		listOf("transportConnectors", element("transportConnector", "A port that clients connect to.", l.connectorScope)).lastCounting(),
		listOf("proxyConnectors", element("proxyConnector", "A port whose OpenWire clients are passed on to another broker.", l.proxyScope)),
		l.uriListRule("transportConnectorURIs", "transportConnector", l.connectorScope),
		oneOf("destinationPolicy", l.policyMapRule()).lastCounting(),
		l.userLimitsRule(),
		l.mirrorRule(),
		group("plugins", "", l.pluginRules()...),
	}, storage.rules(), l.usageRules(storage), l.routeRules(at), l.securityRules(), l.networkRules(), fixedBrokerRules(), javaBrokerRules())}
}

func parseBrokerName(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return "", errors.New("it is empty; name the broker")
	}
	return strings.Map(func(c rune) rune {
		if 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.ContainsRune("._-:", c) {
			return c
		}
		return '_'
	}, text), nil
}

// fixedBrokerRules are for the behaviour that Godwit does not vary.
func fixedBrokerRules() []rule {
	return []rule{
		only("rollbackOnlyOnAsyncException", "true", "a transaction in which a send or an acknowledgement failed never commits"),
		ignored("cacheTempDestinations timeBeforePurgeTempDestinations", "it has ActiveMQ use the Java objects of deleted destinations again"),
		ignored("maxInflatedDataSize", "a body is decompressed only to be converted or shown, and never to more than 100 MiB"),
		refused("masterConnectorURI", noStandby),
		listOf("jmsBridgeConnectors", refused("jmsQueueConnector jmsTopicConnector",
			"the other provider's client is Java code, which cannot run in Godwit; run the bridge as a client application")),
		ignored("passiveSlave waitForSlave waitForSlaveTimeout shutdownOnMasterFailure shutdownOnSlaveFailure",
			"it is for a slave without a store in common, which is gone from ActiveMQ too"),
		ignored("enableMessageExpirationOnActiveDurableSubs", "expired messages leave every subscription, active or not"),
		ignored("enableStatistics", "the counters cost too little to switch off"),
	}
}

func javaBrokerRules() []rule {
	return []rule{
		ignored("useJmx managementContext brokerObjectName populateUserNameInMBeans mbeanInvocationTimeout", fixedJMX),
		ignored("start startAsync useShutdownHook useLoggingForShutdownErrors systemExitOnShutdown "+
			"systemExitOnShutdownExitCode destroyApplicationContextOnStop destroyApplicationContextOnShutdown vmConnectorURI", jvmOnly),
		ignored("dedicatedTaskRunner virtualThreadTaskRunner taskRunnerPriority persistenceThreadPriority taskRunnerFactory "+
			"persistenceTaskRunnerFactory", "it tunes the JVM's threads"),
		listOf("shutdownHooks", ignored("springContextHook", "it closes Spring when the broker stops")),
		refused("services messageAuthorizationPolicy destinationFactory regionBroker brokerContext", noJavaCode),
	}
}

// destinationRules are <queue> and <topic>.
func destinationRules(about string, add func(destination.Name) error) []rule {
	return markedDestinationRules(about, func(name destination.Name, _ bool) error { return add(name) })
}

// markedDestinationRules also tell whether each is marked as a dead-letter queue.
func markedDestinationRules(about string, add func(name destination.Name, deadLetters bool) error) []rule {
	return []rule{
		destinationElement("queue", destination.Queue, about, add),
		destinationElement("topic", destination.Topic, about, add),
		refused("tempQueue tempTopic", "only a client's connection can make a temporary destination, so messages for this one would be lost; name a queue or a topic"),
	}
}

const deadLetterOption = "isDLQ=true"

func destinationElement(names string, kind destination.Kind, about string, add func(name destination.Name, deadLetters bool) error) rule {
	return element(names, about, func(*node) scope {
		var name, alias destination.Name
		var deadLetters bool
		// ActiveMQ takes the mark as an option of the name too.
		markable := func(r rule) rule {
			set := r.set
			r.set = func(at *node, text string) error {
				_, options, _ := strings.Cut(strings.TrimSpace(text), "?")
				deadLetters = deadLetters || slices.Contains(strings.Split(options, "&"), deadLetterOption)
				return set(at, text)
			}
			return r
		}
		return scope{
			rules: []rule{
				markable(destinationName("physicalName", &name, kind, "Its name.")),
				markable(destinationName("name constructor-arg", &alias, kind, "Stand in for `physicalName`.")),
				flag("DLQ", &deadLetters, "Within `destinations`, shows a queue as one of dead letters from the start. So does `?isDLQ=true` after its name."),
			},
			finish: func() error {
				if name = cmp.Or(name, alias); name.IsZero() {
					return errors.New("it needs a physicalName")
				}
				return add(name, deadLetters)
			},
		}
	})
}

// destinationName is a name, pattern or composite.
func destinationName(names string, field *destination.Name, kind destination.Kind, about string) rule {
	var given destination.Name
	r := value(names, &given, "name", func(text string) (destination.Name, error) {
		name := destination.Parse(text, kind)
		_, err := name.Members()
		return name, err
	}, about).withDefault("").then(func(*node) error { return nameOnce(field, given) })
	set := r.set
	r.set = func(at *node, text string) error {
		name, options, _ := strings.Cut(strings.TrimSpace(text), "?")
		if err := set(at, name); err != nil || options == "" || options == deadLetterOption {
			return err
		}
		return partlyIgnored("its options are for a client to give, and do nothing here in ActiveMQ either")
	}
	return r
}

// entryRules are the patternRules of ActiveMQ's own maps, whose entries may have both a queue and a topic.
func entryRules(pattern *destination.Name) []rule {
	rules := patternRules(pattern)
	rules[find(rules, "queue")].yieldsTo = "topic"
	return rules
}

// patternRules choose the destinations that an entry of a map applies to.
func patternRules(pattern *destination.Name) []rule {
	temporary := func(names string, kind destination.Kind, about string) rule {
		var on bool
		return flag(names, &on, about).then(func(*node) error {
			if !on {
				return nil
			}
			return nameOnce(pattern, destination.Name{Kind: kind, Path: ">"})
		})
	}
	return []rule{
		destinationName("queue", pattern, destination.Queue, "The destinations that it applies to, with wildcards."),
		destinationName("topic", pattern, destination.Topic, likewise),
		temporary("tempQueue", destination.TempQueue, "Applies it to all temporary ones."),
		temporary("tempTopic", destination.TempTopic, likewise),
		patternRule(pattern),
	}
}

// patternRule is the long form of the attributes of patternRules.
func patternRule(pattern *destination.Name) rule {
	of := func(names string, kind destination.Kind) rule {
		return destinationElement(names, kind, "What it applies to.", func(name destination.Name, _ bool) error { return nameOnce(pattern, name) })
	}
	return oneOf("destination", of("queue", destination.Queue), of("topic", destination.Topic),
		of("tempQueue", destination.TempQueue), of("tempTopic", destination.TempTopic))
}

// destinationRule is the long form of a queue or topic attribute.
func destinationRule(field *destination.Name, about string) rule {
	return oneOf("destination", destinationRules(about, func(name destination.Name) error { return nameOnce(field, name) })...)
}

// nameOnce sets a field that several rules are bound to, unless one of them has set it.
func nameOnce(field *destination.Name, name destination.Name) error {
	if !field.IsZero() {
		return errors.New("the element already names " + field.String() + "; write one element for each")
	}
	*field = name
	return nil
}

// needPattern refuses an entry of a map that applies to nothing.
func needPattern(pattern destination.Name) error {
	if pattern.IsZero() {
		return errors.New(`it applies to nothing; add queue=">" or topic=">"`)
	}
	return nil
}
