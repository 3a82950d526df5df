package admin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
)

// compared is a property that a selector compares with a constant, and what the examined messages have under its name.
type compared struct {
	selector.Comparison
	// examined is set by the first message, and fits by one whose value can be compared with the constant.
	examined, fits bool
	// found is the kind of a value that cannot, and spelling a property's name that differs only in case.
	found    message.ValueKind
	spelling string
}

func comparedBy(s *selector.Selector) (all []compared) {
	const most = 16
	for _, c := range s.Comparisons() {
		if len(all) < most && !slices.Contains(all, compared{Comparison: c}) {
			all = append(all, compared{Comparison: c})
		}
	}
	return all
}

var kindWords = map[message.ValueKind]string{
	message.Bool: "a boolean", message.Integer: "a number", message.Float: "a number", message.String: "a string",
	message.Opaque: "bytes, a char, a list or a map",
}

func (c *compared) note(m *message.Message) {
	switch kind := c.Value(m).Kind; {
	case kind == message.Null && !c.examined:
		for _, property := range m.Properties() {
			if property.Name != c.Property && strings.EqualFold(property.Name, c.Property) {
				c.spelling = strings.Clone(property.Name)
			}
		}
	case kind == message.Null:
	case c.Kind == message.Null, kindWords[kind] == kindWords[c.Kind], c.Converts && kind != message.Opaque:
		c.fits = true
	default:
		c.found = kind
	}
	c.examined = true
}

// hints explains the comparisons that no examined message could have met, whatever its value.
func hints(all []compared) (texts []string) {
	for _, c := range all {
		switch {
		case c.fits || !c.examined:
		case c.found != message.Null:
			text := fmt.Sprintf("The property %s is %s, and the selector compares it with %s.", c.Property, kindWords[c.found], kindWords[c.Kind])
			if c.found == message.String {
				text += " Put the value in single quotes."
			} else if c.Kind == message.String && c.found != message.Opaque {
				text += " Leave out the quotes."
			}
			texts = append(texts, text)
		case c.spelling != "":
			texts = append(texts, fmt.Sprintf("No message that was searched has the property %s. Case matters: try %s.", c.Property, c.spelling))
		case c.Kind == message.Null:
			texts = append(texts, fmt.Sprintf("No message that was searched has the property %s. If that is a value, put it in single quotes.", c.Property))
		default:
			texts = append(texts, fmt.Sprintf("No message that was searched has the property %s.", c.Property))
		}
	}
	return texts
}
