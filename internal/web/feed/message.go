package feed

import (
	"encoding/base64"
	"encoding/xml"

	"github.com/godwit-mq/godwit/internal/admin"
)

// element is a message in XML.
type element struct {
	XMLName xml.Name `xml:"message"`
	ID      string   `xml:"id,attr"`
	*content
}

type content struct {
	Destination   string `xml:"destination"`
	ReplyTo       string `xml:"replyTo,omitempty"`
	CorrelationID string `xml:"correlationId,omitempty"`
	Type          string `xml:"type,omitempty"`
	GroupID       string `xml:"groupID,omitempty"`
	// The times are in milliseconds since 1970.
	Timestamp    int64      `xml:"timestamp"`
	Expiration   int64      `xml:"expiration"`
	Priority     int        `xml:"priority"`
	Persistent   bool       `xml:"persistent"`
	Redeliveries int32      `xml:"redeliveryCounter"`
	Properties   []property `xml:"properties>property"`
	Text         string     `xml:"text,omitempty"`
	// Data is in Base64.
	Data      string `xml:"data,omitempty"`
	Truncated bool   `xml:"truncated,omitempty"`
	Error     string `xml:"error,omitempty"`
}

type property struct {
	Name  string `xml:"name,attr"`
	Type  string `xml:"type,attr"`
	Value string `xml:",chardata"`
}

func wholeOf(m *admin.Message) element {
	c := &content{
		Destination: m.Destination, ReplyTo: m.ReplyTo, CorrelationID: m.CorrelationID, Type: m.Type, GroupID: m.GroupID,
		Timestamp: max(m.Timestamp.UnixMilli(), 0), Expiration: max(m.Expiration.UnixMilli(), 0), Priority: m.Priority,
		Persistent: m.Persistent, Redeliveries: m.Redeliveries, Text: m.Body.Text, Data: base64.StdEncoding.EncodeToString(m.Body.Data),
		Truncated: m.Body.Truncated, Error: m.Error,
	}
	for _, p := range m.Properties {
		c.Properties = append(c.Properties, property(p))
	}
	return element{ID: m.ID, content: c}
}
