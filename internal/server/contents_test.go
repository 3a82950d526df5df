//go:build unix

package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"
	"github.com/google/go-cmp/cmp"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/mqtt/mqtttest"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/wire"
	"github.com/godwit-mq/godwit/internal/server/servertest"
	"github.com/godwit-mq/godwit/internal/testkit"
)

// This file has what the stores of every generation hold. To add to it, expect the addition only of later generations.

const (
	patience      = time.Minute
	centuryMillis = int64(100 * 365 * 24 * 3600 * 1000)
)

var branch = info.Transaction{XA: true, Format: 7, Global: "global\xff", Branch: "branch"}

// user is an OpenWire client that always has the same ids.
type user struct {
	*servertest.Server
	ctx  context.Context
	conn *client.Conn
}

func logIn(s *servertest.Server) user {
	ctx, cancel := context.WithTimeout(s.Context(), patience)
	s.Cleanup(cancel)
	conn, err := client.Dial(ctx, client.Options{URL: s.OpenWireURL(), ConnectionID: "ID:writer", ClientID: "writer"})
	s.Must(err)
	s.Cleanup(conn.Abort)
	return user{s, ctx, conn}
}

func named(name string) destination.Name { return destination.Parse(name, destination.Queue) }

// numbered is a persistent text whose id ends in the number. The properties are pairs of a name and a value.
func numbered(number int64, to, text string, properties ...any) message.Content {
	content := message.Content{Header: message.Header{
		ID:          message.ID{Producer: message.ClientID{Connection: "ID:writer", Session: 1, Value: 1}, Sequence: number},
		Destination: named(to), Persistent: true, Priority: message.DefaultPriority,
	}, Body: message.Body{Kind: message.TextBody, Bytes: []byte(text)}}
	for i := 0; i < len(properties); i += 2 {
		content.Properties = content.Properties.With(properties[i].(string), properties[i+1])
	}
	return content
}

func (u user) send(all ...message.Content) {
	for _, content := range all {
		u.Must(u.conn.Send(content))
	}
}

// take receives and acknowledges messages, which must have these texts.
func (u user) take(from info.Consumer, texts ...string) (all []*message.Message) {
	u.Helper()
	from.Prefetch = 1
	consumer := testkit.Must(u.conn.Subscribe(from))
	for _, text := range texts {
		d, err := consumer.Receive(u.ctx)
		u.Must(err)
		u.same("a text in "+from.Destination.String(), string(testkit.Must(d.Message.Body()).Bytes), text)
		u.Must(u.conn.Acknowledge(d))
		all = append(all, d.Message)
	}
	u.Must(consumer.Close())
	return all
}

func queue(name string) info.Consumer { return info.Consumer{Destination: named(name)} }

var (
	redEvents = info.Consumer{Destination: named("topic://events.>"), Subscription: "red", Selector: "colour = 'red'"}
	wills     = info.Consumer{Destination: named("topic://wills"), Subscription: "wills", NoLocal: true}
)

func (u user) same(what string, got, want any) {
	u.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		u.Errorf("%s: -want +got:\n%s", what, diff)
	}
}

func (u user) address() string { return strings.TrimPrefix(u.OpenWireURL(), "tcp://") }

func (u user) amqp() (*amqp.Conn, *amqp.Session) {
	conn := testkit.Must(amqp.Dial(u.ctx, "amqp://"+u.address(), &amqp.ConnOptions{SASLType: amqp.SASLTypeAnonymous()}))
	u.Cleanup(func() { _ = conn.Close() }) // The broker may have stopped.
	return conn, testkit.Must(conn.NewSession(u.ctx, nil))
}

func (u user) shareBlueEvents(session *amqp.Session) *amqp.Receiver {
	return testkit.Must(session.NewReceiver(u.ctx, "topic://events.eu", &amqp.ReceiverOptions{
		Name: "blue|global", SourceCapabilities: []string{"shared", "global"}, SourceDurability: amqp.DurabilityUnsettledState,
		SourceExpiryPolicy: amqp.ExpiryPolicyNever, Filters: []amqp.LinkFilter{amqp.NewSelectorFilter("colour = 'blue'")},
	}))
}

func (u user) step(operation byte) {
	u.Helper()
	u.Must(u.conn.Request(&wire.TransactionInfo{Connection: u.conn.ID(), Transaction: branch, Operation: operation}))
}

func change(s *servertest.Server, path, body string) {
	s.Helper()
	answer, err := s.Try(s.Context(), "POST /api/v1"+path, body, "Content-Type:application/json")
	if s.Must(err); answer.Status >= http.StatusMultipleChoices {
		s.Fatalf("%s got %d %s", path, answer.Status, answer.Body)
	}
}

// list describes each item of one of the API's listings.
func list[T any](u user, path string, describe func(T) string) (all []string) {
	var page struct{ Items []T }
	u.Must(json.Unmarshal([]byte(u.Get("/api/v1"+path)), &page))
	for _, item := range page.Items {
		if line := describe(item); line != "" {
			all = append(all, line)
		}
	}
	return all
}

// soap calls an operation of WS-Notification.
func (u user) soap(path, operation, contents string) string {
	u.Helper()
	envelope := fmt.Sprintf(`<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/"><e:Body>`+
		`<%s xmlns="http://docs.oasis-open.org/wsn/b-2">%s</%[1]s></e:Body></e:Envelope>`, operation, contents)
	request := testkit.Must(http.NewRequestWithContext(u.ctx, http.MethodPost, strings.Replace(u.URLs()[1], "wsn", "http", 1)+path, strings.NewReader(envelope)))
	request.Header.Set("Content-Type", "text/xml")
	response, err := u.Client.Do(request)
	u.Must(err)
	answer := string(testkit.Must(io.ReadAll(response.Body)))
	if u.Must(response.Body.Close()); response.StatusCode >= http.StatusMultipleChoices {
		u.Fatalf("%s got %s", operation, answer)
	}
	return answer
}

func (u user) notify(path, text string) {
	u.soap(path, "Notify", "<NotificationMessage><Topic>news</Topic><Message><item>"+text+"</item></Message></NotificationMessage>")
}

// resource returns the path of the subscription or the pull point whose id follows a prefix in one of the API's listings.
func (u user) resource(kind, listing, prefix string) string {
	return "/wsn/" + kind + "/" + regexp.MustCompile(prefix + `(\w+)`).FindStringSubmatch(u.Get("/api/v1/" + listing))[1]
}

func (u user) pullPoint() string { return u.resource("pullpoints", "destinations", "WSN.PullPoint.") }

func (u user) feeder() string { return u.resource("subscriptions", "subscriptions", "WSN:") }

func (u user) fillNotifications() {
	u.soap("/", "CreatePullPoint", "")
	u.soap("/", "Subscribe", `<ConsumerReference><Address xmlns="http://www.w3.org/2005/08/addressing">`+u.pullPoint()+`</Address></ConsumerReference>
		<Filter><TopicExpression>news</TopicExpression>
		<MessageContent Dialect="http://www.w3.org/TR/1999/REC-xpath-19991116">. != 'unwanted'</MessageContent></Filter>`)
	u.soap(u.feeder(), "PauseSubscription", "")
	u.notify("/", "unwanted")
	u.notify("/", "wanted")
	u.notify(u.pullPoint(), "direct")
}

func (u user) expectNotifications() {
	point := u.pullPoint()
	pull := func() string {
		return strings.Join(regexp.MustCompile(`\w+</item>`).FindAllString(u.soap(point, "GetMessages", ""), -1), "")
	}
	got := pull()
	u.same("the pull point's own", got, "direct</item>")
	u.soap(u.feeder(), "ResumeSubscription", "")
	testkit.Await(u, "the subscription feeds the pull point", func() bool {
		got = pull()
		return got != ""
	})
	u.same("the subscription's", got, "wanted</item>")
	u.soap(u.feeder(), "Unsubscribe", "")
	u.soap(point, "DestroyPullPoint", "")
}

func fillBeforeCheckpoint(s *servertest.Server) {
	u := logIn(s)
	u.take(redEvents)
	u.take(wills)
	conn, session := u.amqp()
	u.shareBlueEvents(session)

	rich := numbered(1, "mixed", "from OpenWire", "count", int32(3), "ratio", 0.5, "flag", true)
	rich.CorrelationID, rich.Type, rich.GroupID, rich.ReplyTo, rich.Redeliveries = "about", "order", "group", named("topic://replies"), 2
	u.send(rich)
	stomp := s.STOMP()
	stomp.Do("SEND", "from\x00STOMP", "destination:/queue/mixed", "persistent:true", "content-length:10", "colour:green")
	u.Must(testkit.Must(session.NewSender(u.ctx, "mixed", nil)).Send(u.ctx, &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true}, Annotations: amqp.Annotations{"x-opt-note": uint16(9)}, Value: "from AMQP",
	}, nil))
	u.Must(conn.Close())
	s.Post("mixed", "from REST", "JMSDeliveryMode=persistent")

	for i, priority := range []uint8{1, 9, 4} {
		ranked := numbered(int64(10+i), "ranked", fmt.Sprint("priority ", priority))
		ranked.Priority = priority
		u.send(ranked)
	}
	u.send(numbered(20, "taken", "first"), numbered(21, "taken", "second"), numbered(22, "taken", "third"),
		numbered(30, "topic://events.eu", "red 1", "colour", "red"), numbered(31, "topic://events.eu", "blue 1", "colour", "blue"),
		numbered(40, "later", "repeated", "AMQ_SCHEDULED_DELAY", centuryMillis, "AMQ_SCHEDULED_PERIOD", int64(5000), "AMQ_SCHEDULED_REPEAT", int32(3)),
		numbered(50, "failing", "poison"), numbered(60, "xa.in", "consumed"), numbered(61, "xa.in", "left"), numbered(70, "paused", "held"))
	u.take(queue("taken"), "first")
	change(s, "/destinations/pause", `{"destination": "paused"}`)
	stomp.Do("SUBSCRIBE", "", "id:1", "destination:/queue/failing", "ack:client")
	stomp.Do("NACK", "", "id:"+stomp.Expect("poison").Get("ack"))

	device := mqtttest.Connect(s, u.address(), "device", mqtttest.Durable)
	device.Subscribe("sensors/#", 2)
	sensor := mqtttest.Connect(s, u.address(), "sensor")
	sensor.Publish(mqtttest.Retained("state/door", "open", 1), mqtttest.Message("sensors/a", "in flight", 2))
	device.Expect("in flight")
	device.Leave()
	sensor.Leave()
	u.fillNotifications()
	u.Must(u.conn.Close())
}

// fillAfterCheckpoint leaves a client with a will connected, and a job that is due soon.
func fillAfterCheckpoint(s *servertest.Server) {
	u := logIn(s)
	u.take(queue("taken"), "second")
	u.send(numbered(32, "topic://events.us", "red 2", "colour", "red"), numbered(41, "later", "overdue", "AMQ_SCHEDULED_DELAY", int64(3000)))
	sensor := mqtttest.Connect(s, u.address(), "sensor", mqtttest.Durable, mqtttest.Will("wills", "gone", 0))
	sensor.Publish(mqtttest.Message("sensors/b", "from MQTT", 1))

	consumer := testkit.Must(u.conn.Subscribe(info.Consumer{Destination: named("xa.in"), Prefetch: 1}))
	d := testkit.Must(consumer.Receive(u.ctx))
	u.step(wire.Begin)
	u.Must(u.conn.Request(&wire.MessageAck{
		Destination: d.Destination, Transaction: branch, Consumer: d.Consumer, Kind: wire.AckIndividual,
		Last: wire.MessageID{ID: d.Message.ID, BrokerSequence: d.BrokerSequence}, Count: 1,
	}))
	sent := testkit.Must(wire.Format.Compose(numbered(62, "xa.out", "prepared")))
	frame := testkit.Must(new(wire.Encoder).AppendSend(nil, sent, wire.Base{}, branch, wire.NewestVersion))
	u.Must(u.conn.Request(testkit.Must(new(wire.Decoder).Decode(frame[wire.PrefixBytes:], true, wire.NewestVersion, 0))))
	u.step(wire.Prepare)
}

func expectContents(s *servertest.Server, knowsIDs bool) {
	u := logIn(s)
	u.take(queue("later"), "overdue")
	if knowsIDs {
		u.send(numbered(20, "taken", "a repeat of the first"))
	}
	u.expectNotifications()
	u.expectListings()
	u.expectQueues()
	u.expectSubscriptions()
	u.step(wire.CommitTwoPhase)
	u.take(queue("xa.in"), "left")
	u.take(queue("xa.out"), "prepared")
	change(s, "/destinations/resume", `{"destination": "paused"}`)
	u.take(queue("paused"), "held")
	u.same("what is left", list(u, "/destinations", func(d admin.Destination) string {
		if d.Size == 0 {
			return ""
		}
		return fmt.Sprint(d.Name, " ", d.Size)
	}), []string(nil))
}

func (u user) expectListings() {
	u.same("the queues", list(u, "/destinations?kind=queue", func(d admin.Destination) string { return fmt.Sprint(d.Name, " ", d.Size, d.Paused) }),
		[]string{
			"ActiveMQ.DLQ 1 false", "failing 0 false", "later 0 false", "mixed 4 false", "paused 1 true", "ranked 3 false", "taken 1 false",
			"xa.in 2 false", "xa.out 0 false",
		})
	u.same("the subscriptions", list(u, "/subscriptions", func(s admin.Subscription) string {
		return fmt.Sprintf("%s %s [%s] shared=%t noLocal=%t", s.ClientID, s.Destination, s.Selector, s.Shared, s.NoLocal)
	}), []string{
		" topic://events.eu [colour = 'blue'] shared=true noLocal=false", "device topic://sensors.> [] shared=false noLocal=false",
		"writer topic://events.> [colour = 'red'] shared=false noLocal=false", "writer topic://wills [] shared=false noLocal=true",
	})
	u.same("the jobs", list(u, "/jobs", func(j admin.Job) string {
		return fmt.Sprintln(j.Message.Body.Text, j.Repeats, j.PeriodMillis, j.Due.Sub(j.Message.Timestamp).Round(time.Hour).Milliseconds())
	}), []string{fmt.Sprintln("repeated", 3, 5000, centuryMillis)})
	u.same("the branches", list(u, "/transactions", func(tx admin.Transaction) string { return fmt.Sprint(tx) }),
		[]string{"{7:676c6f62616cff:6272616e6368 1 1 [queue://xa.in queue://xa.out] 0}"})
}

func (u user) expectQueues() {
	mixed := u.take(queue("mixed"), "from OpenWire", "from\x00STOMP")
	m := mixed[0]
	u.same("the headers", fmt.Sprintln(m.MessageID(), m.CorrelationID, m.Type, m.GroupID, m.ReplyTo, m.Redeliveries, m.Properties()),
		"ID:writer:1:1:1 about order group topic://replies 2 [{count 3} {ratio 0.5} {flag true}]\n")
	u.same("STOMP's message", fmt.Sprintln(testkit.Must(mixed[1].Body()).Kind == message.BytesBody, mixed[1].Property("colour").String), "true green\n")
	_, session := u.amqp()
	receiver := testkit.Must(session.NewReceiver(u.ctx, "mixed", nil))
	original := testkit.Must(receiver.Receive(u.ctx, nil))
	u.same("AMQP's message", []any{original.Value, original.Annotations["x-opt-note"]}, []any{"from AMQP", uint16(9)})
	u.Must(receiver.AcceptMessage(u.ctx, original))
	u.Must(receiver.Close(u.ctx))
	u.take(queue("mixed"), "from REST")
	u.take(queue("ranked"), "priority 9", "priority 4", "priority 1")
	u.take(queue("taken"), "third")
	dead := u.take(queue("ActiveMQ.DLQ"), "poison")[0]
	u.same("the dead letter", []any{dead.OriginalDestination, dead.Property("dlqDeliveryFailureCause").String != ""}, []any{named("failing"), true})
}

func (u user) expectSubscriptions() {
	u.send(numbered(33, "topic://events.eu", "red 3", "colour", "red"), numbered(34, "topic://events.eu", "blue 2", "colour", "blue"))
	u.take(redEvents, "red 1", "red 2", "red 3")
	u.take(wills, "gone")
	_, session := u.amqp()
	shared := u.shareBlueEvents(session)
	for _, text := range []string{"blue 1", "blue 2"} {
		m := testkit.Must(shared.Receive(u.ctx, nil))
		u.same("a shared message", m.Value, text)
		u.Must(shared.AcceptMessage(u.ctx, m))
	}
	u.Must(shared.Close(u.ctx))

	device := mqtttest.Connect(u, u.address(), "device", mqtttest.Durable)
	u.same("the session is present", device.Accepted.SessionPresent, true)
	resent, waiting := device.Expect("in flight"), device.Expect("from MQTT")
	u.same("its messages", fmt.Sprint(resent.Topic, resent.QoS, resent.Duplicate, waiting.QoS, waiting.Duplicate), "sensors/a2 true 1 false")
	device.Acknowledge(resent)
	device.Acknowledge(waiting)
	device.Subscribe("state/+", 0)
	retained := mqtttest.Next[*packets.Publish](device)
	u.same("the retained message", fmt.Sprintf("%s %s %t", retained.Topic, retained.Payload, retained.Retain), "state/door open true")
	device.Ping()
}
