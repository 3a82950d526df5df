package stomp

import (
	"errors"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/stomp/wire"
)

var errObject = errors.New("the broker neither reads nor makes Java objects")

// transformSent turns a text into the map that its transformation header says it is. If it fails, the text stays.
func transformSent(body *message.Body, transformation string) error {
	switch transformation {
	case "jms-map-json", "jms-map-xml":
		entries, err := wire.ParseMap(body.Bytes, transformation == "jms-map-json")
		if err == nil {
			*body = message.Body{Kind: message.MapBody, Map: entries}
		}
		return err
	case "jms-object-json", "jms-object-xml":
		return errObject
	}
	return nil
}

// rendering is a body as a frame carries it.
type rendering struct {
	bytes []byte
	// binary asks for a content-length header, by which clients tell bytes from text.
	binary bool
	// transformation is the one that made the bytes, if any, and err why the body is not as it was asked for.
	transformation string
	err            error
}

// render gives a body that is neither text nor bytes in JSON, unless the subscription's transformation asks for XML,
// or else the message's.
func render(m *message.Message, wanted string) rendering {
	body, err := m.Body()
	var root wire.Element
	var kind string
	switch {
	case err != nil:
		return rendering{bytes: m.Wire, binary: true, err: err} // It is acknowledged like any other, so nothing may be left out.
	case body.Kind == message.MapBody:
		root, kind = wire.ElementOf(body.Map), "jms-map"
	case body.Kind == message.StreamBody:
		root, kind = wire.ElementOf(body.Stream), "jms-object"
	case body.Kind == message.NoBody && m.Type == "Advisory":
		root, kind = wire.AdvisoryOf(m.Subject()), "jms-advisory"
	case body.Kind == message.ObjectBody && wanted != "":
		return rendering{bytes: body.Bytes, binary: true, err: errObject}
	default:
		return rendering{bytes: body.Bytes, binary: body.Kind == message.BytesBody || body.Kind == message.ObjectBody}
	}
	if wanted == "" {
		wanted = m.Property("transformation").String
	}
	if strings.HasSuffix(wanted, "-xml") {
		return rendering{bytes: root.XML(), transformation: kind + "-xml"}
	}
	return rendering{bytes: root.JSON(), transformation: kind + "-json"}
}
