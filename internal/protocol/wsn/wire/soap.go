// Package wire reads and writes the SOAP messages of WS-BaseNotification 1.3. It knows no broker.
//
// What it writes declares no default namespace, so that a client's XML means the same inside it.
package wire

import (
	"bytes"
	"fmt"
	"mime"
	"strings"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// Namespace is that of WS-BaseNotification's elements.
const Namespace = "http://docs.oasis-open.org/wsn/b-2"

const (
	addressing = "http://www.w3.org/2005/08/addressing"
	instance   = "http://www.w3.org/2001/XMLSchema-instance"
	// declarations are in force wherever this package writes.
	declarations = ` xmlns:wsnt="` + Namespace + `" xmlns:wsa="` + addressing + `"`
	envelopeEnd  = "</s:Body></s:Envelope>"

	maxDepth, maxNodes, maxHeaderBlocks = 100, 100_000, 100
)

// Version is one of SOAP. The values are stored, so they never change.
type Version uint8

// The versions.
const (
	SOAP11 Version = 11
	SOAP12 Version = 12
)

// VersionOf returns the version that has a Content-Type.
func VersionOf(contentType string) (Version, bool) {
	switch kind, _, _ := mime.ParseMediaType(contentType); kind { // A bad parameter leaves the type known.
	case "application/soap+xml":
		return SOAP12, true
	default:
		return SOAP11, kind == "text/xml"
	}
}

func (v Version) choose(soap11, soap12 string) string {
	if v == SOAP12 {
		return soap12
	}
	return soap11
}

// ContentType is that of the version's messages.
func (v Version) ContentType() string {
	return v.choose("text/xml; charset=utf-8", "application/soap+xml; charset=utf-8")
}

func (v Version) namespace() string {
	return v.choose("http://schemas.xmlsoap.org/soap/envelope/", "http://www.w3.org/2003/05/soap-envelope")
}

// Envelope wraps header blocks, which may be none, and a body.
func (v Version) Envelope(header, body []byte) []byte {
	const wrappingBytes = 320
	data := append(make([]byte, 0, wrappingBytes+len(header)+len(body)), `<s:Envelope xmlns:s="`...)
	data = append(append(data, v.namespace()...), `"`+declarations+`>`...)
	if len(header) > 0 {
		data = append(append(append(data, "<s:Header>"...), header...), "</s:Header>"...)
	}
	return append(append(append(data, "<s:Body>"...), body...), envelopeEnd...)
}

// Request is a client's envelope.
type Request struct {
	Version Version
	// Operation is the body's element.
	Operation *xmltree.Element
	// addressed is set if the client speaks WS-Addressing.
	addressed bool
	messageID string
}

// Read reads an envelope. Even after a Fault, the request knows how to answer.
func (r *Request) Read(data []byte) error {
	envelope, err := xmltree.Parse(bytes.NewReader(data), xmltree.Limits{Bytes: len(data), Depth: maxDepth, Nodes: maxNodes})
	switch {
	case err != nil:
		return Refuse(BaseFault, "cannot read the request: %v", err)
	case envelope.Is(SOAP11.namespace(), "Envelope"):
		r.Version = SOAP11
	case envelope.Is(SOAP12.namespace(), "Envelope"):
		r.Version = SOAP12
	default:
		return &Fault{Code: VersionMismatch, Reason: "the request is not an envelope of SOAP 1.1 or 1.2"}
	}
	if header := envelope.Child(envelope.Space, "Header"); header != nil {
		if err := r.readHeader(header); err != nil {
			return err
		}
	}
	body := envelope.Child(envelope.Space, "Body")
	if body == nil || len(body.Children) != 1 {
		return Refuse(BaseFault, "the envelope needs a Body with one element")
	}
	r.Operation = body.Children[0]
	return nil
}

func (r *Request) readHeader(header *xmltree.Element) error {
	r.addressed, r.messageID = header.Child(addressing, "Action") != nil, strings.TrimSpace(header.ChildText(addressing, "MessageID"))
	if len(header.Children) > maxHeaderBlocks {
		return Refuse(BaseFault, "the Header has more than %d blocks", maxHeaderBlocks)
	}
	for _, block := range header.Children {
		if block.Is(addressing, "ReplyTo") || block.Is(addressing, "FaultTo") {
			if to := strings.TrimSpace(block.ChildText(addressing, "Address")); to != addressing+"/anonymous" && to != addressing+"/none" {
				return Refuse(BaseFault, "%s must be anonymous: answers come only in the HTTP response", block.Local)
			}
		}
		role := attribute(block, header.Space, r.Version.choose("actor", "role"))
		ours := role == "" || strings.HasSuffix(role, "/next") || strings.HasSuffix(role, "/ultimateReceiver")
		if ours && block.Space != addressing && isTrue(attribute(block, header.Space, "mustUnderstand")) {
			return &Fault{Code: MustUnderstand, Reason: fmt.Sprintf("the header {%.200s}%.80s is not understood", block.Space, block.Local)}
		}
	}
	return nil
}

// attribute returns the value of an attribute that has a prefix.
func attribute(e *xmltree.Element, space, local string) string {
	for _, a := range e.Attributes {
		if a.Name.Local == local && a.Name.Space != "" && lookUp(e, a.Name.Space) == space {
			return strings.TrimSpace(a.Value)
		}
	}
	return ""
}

// lookUp returns what a prefix stands for at an element, or "".
func lookUp(e *xmltree.Element, prefix string) string {
	for ; e != nil; e = e.Parent {
		for _, a := range e.Attributes {
			if a.Name.Space == "xmlns" && a.Name.Local == prefix {
				return a.Value
			}
		}
	}
	return ""
}

func isTrue(value string) bool { return value == "1" || value == "true" }

// Action returns the action of an operation's request or response, such as "RenewResponse".
func Action(portType, message string) string {
	return "http://docs.oasis-open.org/wsn/bw-2/" + portType + "/" + message
}

// Answer returns the envelope that answers the operation, of the port type, with the contents.
func (r *Request) Answer(portType string, contents []byte) []byte {
	name := r.Operation.Local + "Response"
	return r.Version.Envelope(r.header(Action(portType, name)), appendElement(nil, "wsnt:"+name, contents))
}

func (r *Request) header(action string) (header []byte) {
	if r.addressed {
		header = appendText(header, "wsa:Action", action)
	}
	if r.messageID != "" {
		header = appendText(header, "wsa:RelatesTo", r.messageID)
	}
	return header
}

func appendElement(data []byte, name string, contents []byte) []byte {
	data = append(append(append(data, '<'), name...), '>')
	return append(append(append(append(data, contents...), "</"...), name...), '>')
}

func appendText(data []byte, name, text string) []byte {
	return appendElement(data, name, xmltree.AppendText(nil, text))
}

// AppendReference appends an endpoint reference, as an element of WS-BaseNotification.
func AppendReference(data []byte, name, address string) []byte {
	return appendElement(data, "wsnt:"+name, appendText(nil, "wsa:Address", address))
}
