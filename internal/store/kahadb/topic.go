package kahadb

// Subscription is a durable subscription to one topic. Frame is its SubscriptionInfo.
type Subscription struct {
	Key   string
	Frame []byte
}

// SubscriptionKey returns the key of a subscription.
func SubscriptionKey(clientID, name string) string { return clientID + ":" + name }

// Interest is what a message of a topic is to one subscription.
type Interest uint8

// The interests.
const (
	// Unmatched is for a message that its selector refuses.
	Unmatched Interest = iota
	// Consumed is for any other that it does not await.
	Consumed
	Awaited
)

// TopicWriter writes a topic's messages once, and gives each subscription its own backlog of them.
//
// ActiveMQ owes a message to all subscriptions that exist at that place in the log. So a subscription is made as late as
// it can be, and acknowledges the later messages that it does not await.
//
// ActiveMQ also notes which message a subscription has acknowledged last, and before 5.15.9 resumes after that one,
// whatever is still owed. So a subscription is made one message early, and acknowledges that message, its bookmark,
// last of all. It then reads all the later messages, which is right as long as its selector refuses those that it does
// not await. If it has consumed one of them, the bookmark is acknowledged first: that is exact from 5.15.9 on.
type TopicWriter struct {
	writer        *Writer
	topic         Destination
	subscriptions []subscriptionState
	// held is the message that is written once the next is known. The first is a placeholder, to serve as a bookmark.
	held Message
}

type subscriptionState struct {
	Subscription
	made, outOfOrder bool
	// bookmark is the id of a message, until that is acknowledged.
	bookmark string
	// interest is in the held message.
	interest Interest
}

// Topic begins a topic. Nothing else is written until that is closed.
func (w *Writer) Topic(name string, subscriptions []Subscription) *TopicWriter {
	t := &TopicWriter{writer: w, topic: Destination{Topic: true, Name: name}, held: Message{ID: placeholderID}}
	for _, s := range subscriptions {
		t.subscriptions = append(t.subscriptions, subscriptionState{Subscription: s})
	}
	return t
}

// Add appends a message that some subscription awaits. It has an interest for each of them.
func (t *TopicWriter) Add(m Message, interests []Interest) {
	for i := range t.subscriptions {
		if s := &t.subscriptions[i]; !s.made && interests[i] == Awaited {
			t.subscribe(s)
			s.bookmark, s.interest = t.held.ID, Awaited
		}
	}
	t.writeHeld()
	m.Frame = append(t.held.Frame[:0], m.Frame...)
	t.held = m
	for i, interest := range interests {
		t.subscriptions[i].interest = interest
	}
}

func (t *TopicWriter) subscribe(s *subscriptionState) {
	s.made = true
	t.writer.command(typeSubscription, t.writer.scratch[:0].destination(1, t.topic).text(2, s.Key).bytes(4, s.Frame))
}

func (t *TopicWriter) writeHeld() {
	t.writer.add(nil, t.topic, t.held)
	for i := range t.subscriptions {
		s := &t.subscriptions[i]
		if !s.made || s.interest == Awaited {
			continue
		}
		if s.interest == Consumed {
			s.outOfOrder = true
			t.acknowledgeBookmark(s)
		}
		t.writer.remove(nil, t.topic, t.held.ID, s.Key, nil)
	}
}

func (t *TopicWriter) acknowledgeBookmark(s *subscriptionState) {
	if s.bookmark != "" {
		t.writer.remove(nil, t.topic, s.bookmark, s.Key, nil)
		s.bookmark = ""
	}
}

// Close ends the topic. It returns the indexes of the subscriptions that need ActiveMQ 5.15.9 or later.
func (t *TopicWriter) Close() (outOfOrder []int) {
	if t.held.ID != placeholderID {
		t.writeHeld()
	}
	for i := range t.subscriptions {
		s := &t.subscriptions[i]
		if !s.made {
			t.subscribe(s)
		}
		t.acknowledgeBookmark(s)
		if s.outOfOrder {
			outOfOrder = append(outOfOrder, i)
		}
	}
	return outOfOrder
}
