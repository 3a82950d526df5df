package wire

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/godwit-mq/godwit/internal/message"
)

// Text gives the value of a property as a header: as Java prints it, with bytes in base64, and maps and lists in JSON.
func Text(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	switch e := ElementOf(value); e.name {
	case "null":
		return e.name
	case "map", "list":
		return string(e.JSON())
	default:
		return e.text
	}
}

// ElementOf describes the value of a message.Entry.
func ElementOf(value any) Element {
	switch v := value.(type) {
	case string:
		return Element{name: "string", text: v}
	case bool:
		return Element{name: "boolean", text: strconv.FormatBool(v), bare: true}
	case int8:
		return whole("byte", int64(v))
	case int16:
		return whole("short", int64(v))
	case int32:
		return whole("int", int64(v))
	case int64:
		return whole("long", v)
	case float32:
		return fraction("float", float64(v), 32)
	case float64:
		return fraction("double", v, 64)
	case message.Char:
		return Element{name: "char", text: string(rune(v))}
	case []byte:
		return Element{name: "byte-array", text: base64.StdEncoding.EncodeToString(v)}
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
	default:
		return Element{name: "null"}
	}
}

func whole(name string, n int64) Element {
	return Element{name: name, text: strconv.FormatInt(n, 10), bare: true}
}

// fraction writes a number as Java does: 1.0, 1.5E10, Infinity.
func fraction(name string, n float64, bits int) Element {
	if math.IsNaN(n) || math.IsInf(n, 0) {
		return Element{name: name, text: strings.NewReplacer("+", "", "Inf", "Infinity").Replace(fmt.Sprint(n))}
	}
	format := byte('f')
	if size := math.Abs(n); n != 0 && (size < 1e-3 || size >= 1e7) {
		format = 'E'
	}
	text, exponent, scaled := strings.Cut(strconv.FormatFloat(n, format, -1, bits), "E")
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	if scaled {
		power, _ := strconv.Atoi(exponent) // FormatFloat wrote it.
		text += "E" + strconv.Itoa(power)
	}
	return Element{name: name, text: text, bare: true}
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
	case "string":
		return e.text, nil
	case "boolean":
		return strconv.ParseBool(text)
	case "byte":
		n, err := strconv.ParseInt(text, 10, 8)
		return int8(n), err
	case "short":
		n, err := strconv.ParseInt(text, 10, 16)
		return int16(n), err
	case "int":
		n, err := strconv.ParseInt(text, 10, 32)
		return int32(n), err
	case "long":
		return strconv.ParseInt(text, 10, 64)
	case "float":
		n, err := strconv.ParseFloat(text, 32)
		return float32(n), err
	case "double":
		return strconv.ParseFloat(text, 64)
	case "char":
		if units := utf16.Encode([]rune(e.text)); len(units) == 1 {
			return message.Char(units[0]), nil
		}
		return nil, fmt.Errorf("%.40q is not one char", e.text)
	case "byte-array":
		return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
	case "map", "linked-hash-map":
		return e.entries()
	case "list":
		return e.items()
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
