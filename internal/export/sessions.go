package export

import (
	"maps"
	"slices"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/store"
)

// addSessions is given the notes of each MQTT session. To ActiveMQ a session is only its subscriptions and queues, which
// have ActiveMQ's names already. A message that has left them for a note, and is not acknowledged, goes back into one.
func (e *exporter) addSessions(sessions map[store.BacklogID]*store.Keys) error {
	if len(sessions) == 0 {
		return nil
	}
	held := map[store.BacklogID][]*backlog{}
	for _, id := range slices.Sorted(maps.Keys(e.backlogs)) {
		for _, session := range e.backlogs[id].heldBy {
			held[session] = append(held[session], e.backlogs[id])
		}
	}
	var total, unsubscribed uint64
	for _, notes := range sessions {
		total += notes.GetCardinality()
	}
	e.begin("Sorting", total)
	for session, notes := range sessions {
		err := e.read(notes, func(key store.Key, note *message.Message) error {
			topics, err := topicsInNote(note)
			if len(topics) > 0 && !e.returnToBacklog(key, topics, held[session]) {
				unsubscribed++
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	e.remark("Of the MQTT sessions (%d), ActiveMQ has the subscriptions of QoS 1 and 2 with their messages. "+
		"Left out: subscriptions of QoS 0, wills, expiry, MQTT 5's options and packet identifiers.", len(sessions))
	if unsubscribed > 0 {
		e.remark("Left out: unacknowledged MQTT messages (%d) whose client has unsubscribed.", unsubscribed)
	}
	return nil
}

// topicsInNote returns the names that the topic of a note's message has under the two subscription strategies, or nothing
// if the note has no message.
func topicsInNote(note *message.Message) (topics []destination.Name, _ error) {
	for _, options := range []*mqtt.Options{{}, {VirtualTopics: true}} {
		content, found, err := options.Unacknowledged(note)
		if err != nil {
			return nil, unusable(err)
		}
		if found {
			topics = append(topics, content.Destination)
		}
	}
	return topics, nil
}

// returnToBacklog gives a note's message to the first of its session's backlogs that collects from its topic.
func (e *exporter) returnToBacklog(key store.Key, topics []destination.Name, held []*backlog) bool {
	for strategy, topic := range topics {
		for _, bl := range held {
			name := bl.members[0]
			switch feeder := e.rules.Router.Feeder(name); {
			case bl.subscription != nil && bl.matches(topic):
				bl.keys.Add(key)
			case feeder != nil && feeder.Topics(name).Matches(topic):
				e.ensure(name).inFlight.Add(key)
			default:
				continue
			}
			e.notes.Add(key)
			if strategy > 0 {
				e.virtualNotes.Add(key)
			}
			return true
		}
	}
	return false
}

func (e *exporter) messageInNote(sequence uint64, note *message.Message) (*message.Message, error) {
	options := mqtt.Options{VirtualTopics: e.virtualNotes.Contains(sequence)}
	content, _, err := options.Unacknowledged(note)
	if err != nil {
		return nil, err
	}
	content.ID = e.newID()
	return wire.Format.Compose(content)
}
