package network

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"

	"github.com/godwit-mq/godwit/internal/destination"
)

// fields has the terms under the names that they have on the wire.
func (t *Terms) fields() map[string]any {
	return map[string]any{
		"name": &t.Name, "userName": &t.User, "password": &t.Password, "duplex": &t.Duplex,
		"messageTTL": &t.MessageTTL, "consumerTTL": &t.ConsumerTTL, "prefetchSize": &t.Prefetch, "advisoryPrefetchSize": &t.AdvisoryPrefetch,
		"dynamicallyIncludedDestinations": &t.Included, "staticallyIncludedDestinations": &t.Static, "excludedDestinations": &t.Excluded,
		"staticBridge": &t.StaticOnly, "destinationFilter": &t.Filter, "bridgeTempDestinations": &t.Temporaries,
		"useVirtualDestSubs": &t.VirtualDemand, "conduitSubscriptions": &t.Conduit, "conduitNetworkQueueSubscriptions": &t.ConduitBridges,
		"decreaseNetworkConsumerPriority": &t.DecreasePriority, "consumerPriorityBase": &t.PriorityBase,
		"suppressDuplicateQueueSubscriptions": &t.SuppressQueues, "suppressDuplicateTopicSubscriptions": &t.SuppressTopics,
		"dynamicOnly": &t.DynamicOnly, "syncDurableSubs": &t.SyncDurables, "clientIdToken": &t.Separator,
		"advisoryForFailedForward": &t.AdviseFailures,
	}
}

// encode gives the terms as the text of Java's properties.
func (t *Terms) encode() string {
	all := properties.NewProperties()
	all.DisableExpansion = true
	for name, field := range t.fields() {
		var value string
		switch field := field.(type) {
		case *string:
			value = *field
		case *bool:
			value = fmt.Sprint(*field)
		case *int:
			value = fmt.Sprint(*field)
		case *int32:
			value = fmt.Sprint(*field)
		case *[]Entry:
			value = encodeEntries(*field)
		}
		if value != "" {
			all.MustSet(name, value) // Only expansion can fail.
		}
	}
	var text strings.Builder
	all.Sort()
	_, _ = all.Write(&text, properties.ISO_8859_1) // A builder does not fail.
	return text.String()
}

func encodeEntries(entries []Entry) string {
	var names []string
	for _, entry := range entries {
		if names = append(names, entry.String()); entry.ForceDurable {
			names[len(names)-1] += "?forceDurable=true"
		}
	}
	if names == nil {
		return ""
	}
	return "[" + strings.Join(names, ", ") + "]"
}

// decodeTerms undoes encode. ActiveMQ sends more, which concerns only itself. An error quotes no value, as one is a password.
func decodeTerms(text string) (Terms, error) {
	t := DefaultConnector().Terms
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	all, err := loader.LoadBytes([]byte(text))
	if err != nil {
		return t, errUnreadableTerms
	}
	for name, field := range t.fields() {
		value, given := all.Get(name)
		if !given {
			continue
		}
		number := func(least, most int64) (n int64) {
			n, err = strconv.ParseInt(value, 10, 64)
			return min(max(n, least), most)
		}
		switch field := field.(type) {
		case *string:
			*field = value
		case *bool:
			*field, err = strconv.ParseBool(value)
		case *int:
			*field = int(number(math.MinInt8, math.MaxInt32))
		case *int32:
			*field = int32(number(0, math.MaxInt32))
		case *[]Entry:
			*field, err = decodeEntries(value)
		}
		if err != nil {
			return t, fmt.Errorf("%w: %s", errUnreadableTerms, name)
		}
	}
	t.Prefetch = max(t.Prefetch, 1)
	return t, nil
}

func decodeEntries(text string) (all []Entry, _ error) {
	if text = strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]")); text == "" || text == "null" {
		return nil, nil
	}
	for name := range strings.SplitSeq(text, ",") {
		name, options, _ := strings.Cut(name, "?")
		if slices.Contains(strings.Split(strings.TrimSpace(options), "&"), "forceDurable=true") {
			name += "?forceDurable=true"
		}
		entries, err := ParseEntry(name, destination.Queue)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

const (
	advisories        = "ActiveMQ.Advisory."
	consumerAdvisory  = advisories + "Consumer."
	virtualAdvisory   = advisories + "VirtualDestination.Consumer."
	temporaryAdvisory = advisories + "TempQueue," + advisories + "TempTopic"
)

// demandTopics names the advisory topics that tell of the peer's demand.
func (t *Terms) demandTopics() destination.Name {
	var about, topics []string
	for _, entry := range t.Included {
		switch entry.Kind {
		case destination.Queue:
			about = append(about, "Queue."+entry.Path)
		case destination.Topic:
			about = append(about, "Topic."+entry.Path)
		default:
		}
	}
	// A long list would pass the limits of a name. The bridge checks each consumer against it anyway.
	if len(about) == 0 || len(about) > destination.MaxMembers/4 || len(strings.Join(about, virtualAdvisory)) > destination.MaxNameBytes/4 {
		about = []string{">"}
	}
	for _, end := range about {
		if topics = append(topics, consumerAdvisory+end); t.VirtualDemand {
			topics = append(topics, virtualAdvisory+end)
		}
	}
	if t.Filter != "" && len(t.Filter) < destination.MaxNameBytes/2 {
		topics = []string{consumerAdvisory + strings.TrimPrefix(t.Filter, consumerAdvisory)}
	}
	if t.Temporaries {
		topics = append(topics, temporaryAdvisory)
	}
	return destination.Name{Kind: destination.Topic, Path: strings.Join(topics, ",")}
}

// lists are those of Terms, prepared for look-up.
type lists struct {
	included, static, excluded destination.Tree[Entry]
	restricted, temporaries    bool
}

func (t *Terms) lists() *lists {
	l := &lists{restricted: len(t.Included) > 0, temporaries: t.Temporaries}
	for tree, entries := range map[*destination.Tree[Entry]][]Entry{&l.included: t.Included, &l.static: t.Static, &l.excluded: t.Excluded} {
		for _, entry := range entries {
			tree.Add(entry.Name, entry)
		}
	}
	return l
}

// bar returns why a destination's messages do not cross, or 0.
func (l *lists) bar(name destination.Name) Cause {
	switch {
	case name.Kind.IsTemporary() && l.temporaries:
		return 0
	case name.Kind.IsTemporary() || name.IsAdvisory() && !l.carriesAdvisories(name) || len(l.excluded.Covering(name)) > 0:
		return Excluded
	case l.restricted && len(l.included.Covering(name))+len(l.static.Covering(name)) == 0:
		return NotIncluded
	default:
		return 0
	}
}

func (l *lists) permits(name destination.Name) bool { return l.bar(name) == 0 }

func (l *lists) forcesDurable(name destination.Name) bool {
	entries := append(l.included.Covering(name), l.static.Covering(name)...)
	return name.Kind == destination.Topic && !name.IsAdvisory() && len(entries) > 0 && entries[0].ForceDurable
}
