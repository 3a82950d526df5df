package wire

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/godwit-mq/godwit/internal/message"
)

// ElementOf describes the value of a message.Entry.
func ElementOf(value any) Element {
	switch v := value.(type) {
	case []byte:
		return Element{name: "byte-array", text: message.Text(v)}
	case message.Map:
		e := Element{name: "map"}
		for _, entry := range v {
			e.children = append(e.children, Element{name: "entry", children: []Element{ElementOf(entry.Name), ElementOf(entry.Value)}})
		}
		return e
	case []any:
		e := Element{name: "list"}
		for _, item := range v {
			e.children = append(e.children, ElementOf(item))
		}
		return e
	case nil:
		return Element{name: "null"}
	}
	return Element{name: message.TypeOf(value), text: message.Text(value), bare: message.IsBare(value)}
}

// ParseMap reads the body of a frame whose transformation is jms-map-json or jms-map-xml.
func ParseMap(document []byte, isJSON bool) (message.Map, error) {
	parse := parseXML
	if isJSON {
		parse = parseJSON
	}
	root, err := parse(document)
	if err != nil {
		return nil, err
	}
	value, err := root.value()
	entries, isMap := value.(message.Map)
	if err == nil && !isMap {
		err = fmt.Errorf("the document is a %s, not a map", root.name)
	}
	return entries, err
}

// value undoes ElementOf.
func (e Element) value() (any, error) {
	switch text := strings.TrimSpace(e.text); e.name {
	case "null":
		return nil, nil
	case "string", "char":
		return message.ParseText(e.name, e.text)
	case "boolean", "byte", "short", "int", "long", "float", "double":
		return message.ParseText(e.name, text)
	case "byte-array":
		return message.ParseText("bytes", strings.Join(strings.Fields(text), ""))
	case "map", "linked-hash-map":
		return e.entries()
	case "list":
		return e.items()
	case "item":
		if len(e.children) != 1 {
			return nil, errors.New("an item must hold one value")
		}
		return e.children[0].value()
	default:
		return nil, fmt.Errorf("%.40q is not a type that a map message holds", e.name)
	}
}

func (e Element) items() (items []any, err error) {
	items = make([]any, len(e.children))
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = e.children[i].value()
	}
	return items, err
}

// entries takes the first string of each entry as its name, because the members of a JSON object have no order.
func (e Element) entries() (message.Map, error) {
	entries := make(message.Map, len(e.children))
	for i, entry := range e.children {
		key := slices.IndexFunc(entry.children, func(child Element) bool { return child.name == "string" })
		if entry.name != "entry" || len(entry.children) != 2 || key < 0 {
			return nil, errors.New("a map must hold entries, each of a string and a value")
		}
		value, err := entry.children[1-key].value()
		if err != nil {
			return nil, err
		}
		entries[i] = message.Entry{Name: entry.children[key].text, Value: value}
	}
	return entries, nil
}
