package wire

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
)

// writtenByXStream is a send as the Java client writes it, less the indentation and some fields that are zero.
const writtenByXStream = `<org.apache.activemq.command.ActiveMQTextMessage><commandId>5</commandId>
<responseRequired>false</responseRequired><messageId><producerId><connectionId>ID:c</connectionId><sessionId>1</sessionId>
<value>2</value></producerId><producerSequenceId>3</producerSequenceId><brokerSequenceId>0</brokerSequenceId></messageId>
<originalDestination class="org.apache.activemq.command.ActiveMQQueue"><string>q</string><map><entry>
<string>consumer.exclusive</string><string>true</string></entry></map></originalDestination>
<producerId reference="../messageId/producerId"/>
<destination class="org.apache.activemq.command.ActiveMQQueue" reference="../originalDestination"/>
<deliveryTime>0</deliveryTime><correlationId>&lt;&amp;lt;&#x1;&#x0;é😀&#xd;&#xd83d;&#xde00;</correlationId>
<content><data>AAAAAmhp</data><offset>0</offset><length>6</length></content>
<marshalledProperties><data>AAAAAQABYQkAA2LAgA==</data><offset>0</offset><length>13</length></marshalledProperties>
<properties><entry><string>a</string><string>b&#x0;</string></entry></properties>
<brokerPath><org.apache.activemq.command.BrokerId><value>b</value></org.apache.activemq.command.BrokerId></brokerPath>
</org.apache.activemq.command.ActiveMQTextMessage>`

func commandOfXML(text string) (Command, error) {
	frame, err := FromXML([]byte(text))
	if err != nil {
		return nil, err
	}
	return decode(frame[PrefixBytes:], NewestVersion)
}

func TestXStreamsReferencesAndControlCharactersAreRead(t *testing.T) {
	send := must(commandOfXML(writtenByXStream)).(*Send)
	producer := message.ClientID{Connection: "ID:c", Session: 1, Value: 2}
	if send.CommandID != 5 || send.Producer != producer || send.Destination != (destination.Name{Kind: destination.Queue, Path: "q"}) ||
		send.CorrelationID != "<&lt;\x01\x00é😀\r😀" || send.Path != "b" || string(must(Format.Body(send.Message)).Bytes) != "hi" ||
		Format.Property(send.Message, "a").String != "b\x00" {
		t.Errorf("got %+v", send.Envelope)
	}
}

func TestTheClassesHaveTheFieldsOfTheWire(t *testing.T) {
	for _, sent := range samples(NewestVersion) {
		if classes().byCode[sent.code()] == nil {
			continue
		}
		want := frameOf(sent, NewestVersion)
		text := must(AppendXML(nil, want))
		got := must(FromXML(bytes.Clone(text)))[PrefixBytes:]
		// Exceptions lose their class, and consumers the mark of a bridge, which their path repeats.
		if bytes.Contains(text, []byte("Exception")) || bytes.Contains(text, []byte("prefetchSize")) {
			if command, err := decode(got, NewestVersion); err != nil || *command.Head() != *sent.Head() {
				t.Errorf("%T: %v in %s", sent, err, text)
			}
		} else if !bytes.Equal(got, want) {
			t.Errorf("%T has changed in %s", sent, text)
		}
	}
}

func TestNoExceptionClassIsPassedOn(t *testing.T) {
	ack := must(commandOfXML(`<org.apache.activemq.command.MessageAck><poisonCause class="com.example.Gadget">
		<detailMessage>why</detailMessage></poisonCause></org.apache.activemq.command.MessageAck>`)).(*MessageAck)
	if want := (Exception{"java.lang.Throwable", "why"}); !reflect.DeepEqual(ack.PoisonCause, want) {
		t.Errorf("got %v", ack.PoisonCause)
	}
}

func TestAnErrorKeepsItsClassIfTheClientTrustsThat(t *testing.T) {
	const plain = `"java.lang.Exception"><detailMessage>`
	for _, c := range []struct{ class, trusted, want string }{
		{"org.apache.activemq.DestinationDoesNotExistException", "", `"org.apache.activemq.DestinationDoesNotExistException"><detailMessage>why<`},
		{"java.lang.SecurityException", "java.la", plain + "SecurityException: why<"},
		{"java.lang.SecurityException", "java.lang", `"java.lang.SecurityException"><detailMessage>why<`},
		{"javax.jms.InvalidSelectorException", "java.lang", plain + "InvalidSelectorException: why<"},
		{"javax.jms.InvalidSelectorException", "javax.jms", `"javax.jms.InvalidSelectorException"`},
		{"javax.jms.InvalidSelectorException", "jakarta.jms", `"jakarta.jms.InvalidSelectorException"`},
	} {
		frame := frameOf(&ExceptionResponse{Exception: Exception{c.class, "why"}}, NewestVersion)
		if got := string(must(AppendXML(nil, frame, c.trusted))); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAProducerHasTheCounterThatActiveMQNeeds(t *testing.T) {
	if got := string(must(AppendXML(nil, frameOf(new(ProducerInfo), NewestVersion)))); !strings.Contains(got, "<sentCount>0<") {
		t.Errorf("got %s", got)
	}
}

func TestAListOfSubscriptionsKeepsTheirOrigins(t *testing.T) {
	sent := &BrokerSubscriptionInfo{BrokerID: "b"}
	for range 2 * maxArrayElements {
		id := message.ClientID{Connection: "c", Value: 1}
		sent.Subscriptions = append(sent.Subscriptions, info.Consumer{ID: id, Origin: id, Path: "a"})
	}
	got := must(commandOfXML(string(must(AppendXML(nil, frameOf(sent, NewestVersion))))))
	if !reflect.DeepEqual(got, Command(sent)) {
		t.Errorf("got %.300v", got)
	}
}

func TestAnEmptyHeaderIsNotNull(t *testing.T) {
	frame := must(FromXML([]byte(strings.Replace(writtenByXStream, "<deliveryTime>", "<type></type><deliveryTime>", 1))))
	if got := string(must(AppendXML(nil, frame[PrefixBytes:]))); !strings.Contains(got, "<type></type>") || strings.Contains(got, "<groupID>") {
		t.Errorf("got %s", got)
	}
}

// A message that could not be written would end one tunnel after another.
func FuzzDispatchAsXML(f *testing.F) {
	deepest := must(commandOfXML(writtenByXStream)).(*Send).Envelope
	deepest.Properties = nil
	for range maxDepth {
		deepest.Subject = new(deepest)
	}
	f.Add(must(deepest.Encode()).Wire)
	for _, command := range samples(NewestVersion) {
		f.Add(frameOf(command, NewestVersion))
	}
	f.Fuzz(func(t *testing.T, frame []byte) {
		command, err := decode(frame, NewestVersion)
		if send, ok := command.(*Send); ok && err == nil {
			if _, err := AppendXML(nil, frameOf(&MessageDispatch{Message: send.Message}, NewestVersion)); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestBadXMLIsRefused(t *testing.T) {
	const open, end = "<org.apache.activemq.command.ActiveMQMessage>", "</org.apache.activemq.command.ActiveMQMessage>"
	const nested = `class="org.apache.activemq.command.ActiveMQMessage"`
	repeats := `<x><value>` + strings.Repeat("a", 60000) + `</value></x><cluster>` +
		strings.Repeat(`<org.apache.activemq.command.BrokerId reference="../../x"/>`, 200) + `</cluster>`
	zeros := `<x><producerSequenceId>` + strings.Repeat("0", 30000) + `</producerSequenceId></x><cluster>` +
		strings.Repeat(`<org.apache.activemq.command.MessageId reference="../../x"/>`, 200) + `</cluster>`
	for text, words := range map[string]string{
		"<java.lang.ProcessBuilder/>":                                         "takes no",
		"<!DOCTYPE a>" + open + end:                                           "DOCTYPE",
		open + `<destination class="java.net.URL"/>` + end:                    "takes no",
		open + `<dataStructure ` + nested + ` reference=".."/>` + end:         "nested more",
		open + `<producerId reference="../../.."/>` + end:                     "leads to no value",
		open + `<producerId reference="../producerId"/>` + end:                "leads to no value",
		open + `<priority>300</priority>` + end:                               "not a number",
		open + `<persistent>yes</persistent>` + end:                           "neither",
		open + `<content><data>AA==</data><length>2</length></content>` + end: "beyond",
		open + `<content><data>!</data></content>` + end:                      "base64",
		open + `<text>lost</text>` + end:                                      "newer client",
		open + `<properties><entry/></properties>` + end:                      "newer client",
		open + zeros + end:                                                    "repeats too much",
		open + repeats + end:                                                  "repeats too much",
		open + strings.Repeat("<a/>", maxXMLNodes) + end:                      "elements",
	} {
		if _, err := FromXML([]byte(text)); !errors.Is(err, ErrMalformed) || !strings.Contains(err.Error(), words) {
			t.Errorf("%.120s: got %v, and not %q", text, err, words)
		}
	}
}

// Whatever the broker accepts, it must be able to dispatch.
func FuzzXML(f *testing.F) {
	f.Add(writtenByXStream)
	for _, command := range samples(NewestVersion) {
		if text, err := AppendXML(nil, frameOf(command, NewestVersion)); err == nil {
			f.Add(string(text))
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if command, err := commandOfXML(text); err == nil {
			if send, ok := command.(*Send); ok {
				if _, err := FromXML(must(AppendXML(nil, send.Message.Wire))); err != nil {
					t.Fatal(err)
				}
			}
		}
	})
}

func BenchmarkFromXML(b *testing.B) {
	text := []byte(writtenByXStream)
	for b.ReportAllocs(); b.Loop(); {
		must(FromXML(append(text[:0], writtenByXStream...)))
	}
}
