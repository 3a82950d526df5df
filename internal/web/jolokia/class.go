package jolokia

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/web/mbean"
)

// The Java types that descriptions name.
const (
	javaString, javaMap, javaList = "java.lang.String", "java.util.Map", "java.util.List"
	javaName, javaTable           = "javax.management.ObjectName", "javax.management.openmbean.TabularData"
	javaMessage                   = "javax.management.openmbean.CompositeData"
	javaNames, javaMessages       = "[L" + javaName + ";", "[L" + javaMessage + ";"
)

// class is what beans of one kind have.
type class struct {
	javaName   string
	attributes map[string]attribute
	operations []operation
	setters    setters
}

// newClass lets an attribute replace an earlier one of the same name.
func newClass(javaName string, attributes []attribute, operations ...[]operation) *class {
	c := &class{javaName: javaName, attributes: map[string]attribute{}, operations: slices.Concat(operations...)}
	for _, a := range attributes {
		c.attributes[a.name] = a
	}
	return c
}

type attribute struct {
	name, javaType, help string
	read                 func(*exchange, *bean) any
}

// setters has what writes some attributes, by their names. The new value is the argument named "value".
type setters map[string]func(*call) error

func (c *class) writtenBy(s setters) *class {
	c.setters = s
	return c
}

// value writes a double with a decimal point, without which Jolokia's JMX connector takes it for a long, and refuses it.
func (a attribute) value(x *exchange, b *bean) any {
	value := a.read(x, b)
	if number, isFloat := value.(float64); isFloat && (a.javaType == "double" || a.javaType == "float") && number == math.Trunc(number) {
		return json.Number(strconv.FormatFloat(number, 'f', 1, 64))
	}
	return value
}

// javaTypeOf gives the Java type that a Go type stands for.
func javaTypeOf[V any]() string {
	switch zero := any(*new(V)); zero.(type) {
	case bool:
		return "boolean"
	case int8:
		return "byte"
	case int:
		return "int"
	case int64:
		return "long"
	case float64:
		return "double"
	case []int8:
		return "[B"
	case string:
		return javaString
	case object:
		return javaMap
	case []any:
		return javaNames
	default:
		panic(fmt.Sprintf("no Java type stands for %T", zero))
	}
}

// field is an attribute that the bean's subject, a *T, has.
func field[T, V any](name string, read func(*T) V) attribute {
	return computed(name, func(_ *exchange, subject *T) V { return read(subject) })
}

// computed is an attribute that needs more of the broker than the bean's subject.
func computed[T, V any](name string, read func(*exchange, *T) V) attribute {
	return nullable(name, javaTypeOf[V](), func(x *exchange, subject *T) any { return read(x, subject) })
}

// nullable is an attribute that does not always have a value.
func nullable[T any](name, javaType string, read func(*exchange, *T) any) attribute {
	return attribute{name: name, javaType: javaType, read: func(x *exchange, b *bean) any { return read(x, b.subject.(*T)) }}
}

// optional is a text that is null if it is empty.
func optional[T any](name string, read func(*T) string) attribute {
	return nullable(name, javaString, func(_ *exchange, subject *T) any { return orNull(read(subject)) })
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// always is a setting that Godwit does not let anybody change.
func always[V any](name string, value V) attribute {
	return attribute{name, javaTypeOf[V](), "It is always so.", func(*exchange, *bean) any { return value }}
}

// absent gives texts that are null, as they concern ActiveMQ's own workings. No number or flag is ever so: a JMX proxy
// would fail on it.
func absent(names ...string) (attributes []attribute) {
	for _, name := range names {
		attributes = append(attributes, attribute{name, javaString, "Always null.", func(*exchange, *bean) any { return nil }})
	}
	return attributes
}

// figures gives the attributes that the metrics have too.
func figures[T any](all []mbean.Figure[T], subject func(*exchange, *bean) *T) (attributes []attribute) {
	for _, figure := range all {
		a := attribute{figure.Name, "long", figure.Help, func(x *exchange, b *bean) any { return figure.Read(subject(x, b)) }}
		switch {
		case a.name == "AverageEnqueueTime":
			a.javaType = "double"
		case strings.HasSuffix(a.name, "PercentUsage"), a.name == "CurrentConnectionsCount":
			a.javaType = "int"
		}
		attributes = append(attributes, a)
	}
	return attributes
}

// describe gives the class as a list request does. An operation with several signatures is an array of them.
func (c *class) describe() object {
	attributes, operations := object{}, object{}
	for name, a := range c.attributes {
		writable := c.setters[name] != nil
		attributes[name] = object{"type": a.javaType, "desc": cmp.Or(a.help, name), "r": true, "w": writable, "rw": writable}
	}
	for _, op := range c.operations {
		arguments := []any{}
		for _, p := range op.parameters() {
			arguments = append(arguments, object{"type": p.javaType, "name": p.name, "desc": p.name})
		}
		described := object{"args": arguments, "ret": op.result, "desc": op.name}
		switch earlier := operations[op.name].(type) {
		case nil:
			operations[op.name] = described
		case []any:
			operations[op.name] = append(earlier, described)
		default:
			operations[op.name] = []any{earlier, described}
		}
	}
	return object{"class": domain + ".broker.jmx." + c.javaName, "desc": c.javaName, "attr": attributes, "op": operations}
}
