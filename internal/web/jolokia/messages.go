package jolokia

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

const (
	// browseMessages is ActiveMQ's maxBrowsePageSize.
	browseMessages = 400
	// textBytes is how much of a text is shown, and previewBytes how much of any other body.
	textBytes, previewBytes = 1 << 20, 255
)

func browseOperations(takes string) []operation {
	return []operation{
		{"browse", takes, javaMessages, browse},
		{"browseAsTable", takes, javaTable, func(c *call) (any, error) {
			messages, err := browse(c)
			return tabulate(messages.([]any), "JMSMessageID"), err
		}},
	}
}

func browse(c *call) (any, error) {
	d, isDestination := c.bean.subject.(*admin.Destination)
	if !isDestination {
		return c.browse(c.backlog())
	}
	if backlog, found := c.backlogOf(d); found {
		return c.browse(backlog)
	}
	return []any{}, nil
}

// browseAsBeans gives the messages under the names that Jolokia makes of the getters of ActiveMQ's message objects.
func browseAsBeans(c *call) (any, error) {
	browsed, err := browse(c)
	messages := browsed.([]any)
	for i, m := range messages {
		bean, properties := object{}, object{}
		for name, value := range m.(object) {
			if table, isTable := value.(object); isTable {
				maps.Copy(properties, table)
			} else {
				bean[strings.ToLower(name[:1])+name[1:]] = value
			}
		}
		bean["properties"], bean["persistent"] = properties, bean["jMSDeliveryMode"] == "PERSISTENT"
		messages[i] = bean
	}
	return messages, err
}

func getMessage(c *call) (any, error) {
	m, err := c.admin.Message(c.ctx, c.backlog(), c.text("messageId"), textBytes)
	if errors.Is(err, admin.ErrNotFound) {
		return nil, nil
	}
	return describeMessage(&m), err
}

func (c *call) browse(from admin.Backlog) (any, error) {
	messages, err := c.admin.First(c.ctx, from, admin.PageQuery{Selector: c.text("selector"), Limit: browseMessages, BodyBytes: textBytes})
	described := make([]any, len(messages))
	for i := range messages {
		described[i] = describeMessage(&messages[i])
	}
	return described, err
}

// propertyTables has the table in which each type of property is shown.
var propertyTables = map[string]string{
	"string": "StringProperties", "boolean": "BooleanProperties", "byte": "ByteProperties", "short": "ShortProperties",
	"int": "IntProperties", "long": "LongProperties", "float": "FloatProperties", "double": "DoubleProperties",
}

func describeMessage(m *admin.Message) object {
	described := object{
		"JMSMessageID": m.ID, "JMSDestination": m.Destination, "JMSCorrelationID": orNull(m.CorrelationID), "JMSReplyTo": orNull(m.ReplyTo),
		"JMSType": orNull(m.Type), "JMSDeliveryMode": "NON-PERSISTENT", "JMSExpiration": max(m.Expiration.UnixMilli(), 0),
		"JMSPriority": m.Priority, "JMSRedelivered": m.Redeliveries > 0, "JMSTimestamp": time.UnixMilli(max(m.Timestamp.UnixMilli(), 0)).UTC().Format(time.RFC3339),
		"JMSXGroupID": orNull(m.GroupID), "JMSXGroupSeq": m.GroupSequence, "JMSXUserID": orNull(m.UserID), "OriginalDestination": orNull(m.OriginalDestination),
	}
	if m.Persistent {
		described["JMSDeliveryMode"] = "PERSISTENT"
	}
	for _, table := range propertyTables {
		described[table] = object{}
	}
	pairs := make([]string, len(m.Properties))
	for i, p := range m.Properties {
		pairs[i] = p.Name + "=" + p.Value
		if table, shown := described[propertyTables[p.Type]].(object); shown {
			if table[p.Name] = p.Value; p.Type != "string" && json.Valid([]byte(p.Value)) {
				table[p.Name] = json.RawMessage(p.Value)
			}
		}
	}
	described["PropertiesText"] = "{" + strings.Join(pairs, ", ") + "}"
	switch m.Body.Kind {
	case "text":
		if described["Text"] = m.Body.Text; m.Body.Truncated {
			described["TextTruncated"] = true
		}
	case "map":
		described["ContentMap"] = m.Body.Text
	case "bytes":
		described["BodyLength"], described["BodyPreview"] = m.Body.Bytes, signed(m.Body.Data[:min(len(m.Body.Data), previewBytes)])
	}
	return described
}

// sendOperations take a user and a password only because ActiveMQ needs them to reach itself. The sender is the operator.
func sendOperations() []operation {
	const headers = "headers:" + javaMap
	return []operation{
		{"sendTextMessage", "body", javaString, send},
		{"sendTextMessage", headers + " body", javaString, send},
		{"sendTextMessage", "body user password", javaString, send},
		{"sendTextMessage", headers + " body user password", javaString, send},
		{"sendTextMessageWithProperties", "properties", javaString, sendWithProperties},
		{"sendTextMessageWithProperties", "properties delimiter", javaString, sendWithProperties},
	}
}

// sendWithProperties takes the body and the headers in one text, such as "body=hello,JMSType=greeting".
func sendWithProperties(c *call) (any, error) {
	headers := object{}
	for pair := range strings.SplitSeq(c.text("properties"), cmp.Or(c.text("delimiter"), ",")) {
		name, value, found := strings.Cut(pair, "=")
		switch {
		case pair == "", name == "username", name == "password":
		case !found:
			return nil, fail(badRequest, illegalArgument, "Each of the properties is NAME=VALUE; choose a delimiter that no value has")
		case name == "body":
			c.arguments["body"] = value
		default:
			headers[name] = value
		}
	}
	c.arguments["headers"] = headers
	return send(c)
}

func send(c *call) (any, error) {
	draft := admin.Draft{Text: c.text("body")}
	headers, _ := c.arguments["headers"].(object)
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		if err := applyHeader(&draft, name, headers[name]); err != nil {
			return nil, fail(badRequest, illegalArgument, "The header %.100q: %v", name, err)
		}
	}
	return c.admin.Send(c.destination().FullName(), draft)
}

func applyHeader(draft *admin.Draft, name string, value any) (err error) {
	text, isScalar := scalar(value)
	if !isScalar {
		return errors.New("it is an object or an array")
	}
	switch name {
	case "JMSCorrelationID":
		draft.CorrelationID = text
	case "JMSType":
		draft.Type = text
	case "JMSReplyTo":
		draft.ReplyTo = text
	case "JMSXGroupID":
		draft.GroupID = text
	case "JMSDeliveryMode":
		draft.NonPersistent = text != "2" && text != "true" && !strings.EqualFold(text, "PERSISTENT")
	case "JMSPriority":
		draft.Priority = new(int)
		*draft.Priority, err = strconv.Atoi(text)
	case "JMSExpiration":
		var at int64
		if at, err = strconv.ParseInt(text, 10, 64); at > 0 {
			draft.TimeToLiveMillis = max(at-time.Now().UnixMilli(), 1)
		}
	default:
		draft.Properties = append(draft.Properties, admin.Property{Name: name, Type: typeOf(value), Value: text})
	}
	return err
}

// typeOf gives the type of property that a JSON scalar becomes.
func typeOf(value any) string {
	switch v := value.(type) {
	case bool:
		return "boolean"
	case json.Number:
		if _, err := v.Int64(); err != nil {
			return "double"
		}
		return "long"
	}
	return "string"
}
