package soak

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
)

type xmppLink struct {
	*session
	inbox
	socket net.Conn
	input  *xml.Decoder
	// nickname is also the id of the presence that joins a room.
	nickname string
}

type stanza struct {
	XMLName  xml.Name
	ID       string    `xml:"id,attr"`
	Type     string    `xml:"type,attr"`
	From     string    `xml:"from,attr"`
	Body     string    `xml:"body"`
	Error    string    `xml:"error>text"`
	Received *struct{} `xml:"received"`
	Headers  []struct {
		Name string `xml:"name,attr"`
	} `xml:"headers>header"`
}

const streamHeader = "<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' to='localhost' version='1.0'>"

// startTLS is required by a broker that has a key.
func startTLS(socket net.Conn, config *tls.Config) (net.Conn, error) {
	input := xml.NewDecoder(socket)
	for _, step := range [][2]string{{streamHeader, "features"}, {"<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>", "proceed"}} {
		if _, err := socket.Write([]byte(step[0])); err != nil {
			return nil, err
		}
		for answered := false; !answered; {
			token, err := input.Token()
			if err != nil {
				return nil, err
			}
			end, ends := token.(xml.EndElement)
			answered = ends && end.Name.Local == step[1]
		}
	}
	return tls.Client(socket, config), nil
}

func openXMPP(s *session) (link, error) {
	socket, err := s.dial()
	if err != nil {
		return nil, err
	}
	if socket, err = startTLS(socket, s.broker.trust); err != nil {
		return nil, err
	}
	l := &xmppLink{session: s, socket: socket, input: xml.NewDecoder(socket), nickname: rand.Text()}
	l.start(l.read)
	for _, step := range []string{
		streamHeader, "<auth xmlns='urn:ietf:params:xml:ns:xmpp-sasl' mechanism='ANONYMOUS'/>",
		streamHeader, "<iq type='set' id='b'><bind xmlns='urn:ietf:params:xml:ns:xmpp-bind'/></iq>",
	} {
		if err := l.request("%s", step); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func (l *xmppLink) post(format string, arguments ...any) error {
	_, err := fmt.Fprintf(l.socket, format, arguments...)
	return err
}

func (l *xmppLink) request(format string, arguments ...any) error {
	if err := l.post(format, arguments...); err != nil {
		return err
	}
	return l.await(1)
}

// read hands a ping on as a delivery without a body, since its answer acknowledges all messages before it.
func (l *xmppLink) read() error {
	token, err := l.input.Token()
	start, starts := token.(xml.StartElement)
	if !starts || start.Name.Local == "stream" {
		return err
	}
	var s stanza
	if err := l.input.DecodeElement(&s, &start); err != nil {
		return err
	}
	d := delivery{body: []byte(s.Body), settle: func(bool) error { return nil }}
	switch name := s.XMLName.Local; {
	case name == "error" || name == "failure" || s.Type == "error":
		return fmt.Errorf("the broker says: %+v", s)
	case name == "iq" && s.Type == "get":
		d.settle = func(bool) error { return l.post("<iq type='result' id='%s' to='%s'/>", s.ID, s.From) }
	case name == "presence" && s.ID != l.nickname, name == "message" && s.Body == "" && s.Received == nil:
		return nil // It is about the other occupants, or is the room's subject.
	case s.Body == "":
		l.answers <- struct{}{}
		return nil
	}
	for _, header := range s.Headers {
		if header.Name == "content-transfer-encoding" {
			d.body, err = base64.StdEncoding.DecodeString(s.Body)
		}
	}
	// The client cannot choose its prefetch, so the channel may be full.
	select {
	case l.deliveries <- d:
		return err
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

var capital = regexp.MustCompile("[A-Z]")

func room(name destination.Name) string {
	kind, _, _ := strings.Cut(name.String(), ":")
	return strings.ToLower(capital.ReplaceAllString(name.Path, "^$0")) + "@" + kind + ".localhost"
}

func (l *xmppLink) send(parcels []parcel) error {
	for _, p := range parcels {
		headers := fmt.Sprintf("<header name='persistent'>%t</header>", p.persistent)
		if p.lifetime > 0 {
			headers += fmt.Sprintf("<header name='expires'>%d</header>", time.Now().Add(p.lifetime).UnixMilli())
		}
		if p.delay > 0 {
			headers += fmt.Sprintf("<header name='AMQ_SCHEDULED_DELAY'>%d</header>", p.delay.Milliseconds())
		}
		if err := l.post("<message to='%s' id='%d'><body>%s</body><request xmlns='urn:xmpp:receipts'/>"+
			"<headers xmlns='http://jabber.org/protocol/shim'>%s</headers></message>", room(p.to), p.number, p.body, headers); err != nil {
			return err
		}
	}
	return l.await(len(parcels))
}

func (l *xmppLink) subscribe(from destination.Name, _ int) error {
	return l.request("<presence to='%s/%s' id='%[2]s'/>", room(from), l.nickname)
}

func (l *xmppLink) receive(ctx context.Context) (delivery, error) {
	for {
		d, err := l.inbox.receive(ctx)
		if err != nil || len(d.body) > 0 {
			return d, err
		}
		if err := d.settle(false); err != nil {
			return d, err
		}
	}
}

func (l *xmppLink) leave() error { return l.post("</stream:stream>") }
