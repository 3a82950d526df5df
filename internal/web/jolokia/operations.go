package jolokia

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/destination"
)

// operation is one signature of an operation.
type operation struct {
	name string
	// takes has the names of the parameters, between spaces. One that is not a string is followed by ":" and its type.
	takes  string
	result string
	run    func(*call) (any, error)
}

type parameter struct{ name, javaType string }

func (op *operation) parameters() (all []parameter) {
	for field := range strings.FieldsSeq(op.takes) {
		name, javaType, _ := strings.Cut(field, ":")
		all = append(all, parameter{name, cmp.Or(javaType, javaString)})
	}
	return all
}

func (op *operation) signature() string {
	var types []string
	for _, p := range op.parameters() {
		types = append(types, p.javaType)
	}
	return op.name + "(" + strings.Join(types, ",") + ")"
}

// arguments are by the names of their parameters. Each is a string, a bool, an int64, a float64 or an object.
type arguments map[string]any

// resolve finds an operation by its signature, or else by its name and the number of its arguments.
func (c *class) resolve(text string, given []any) (*operation, arguments, error) {
	text = strings.ReplaceAll(text, " ", "")
	name, _, _ := strings.Cut(text, "(")
	var signatures []string
	for i := range c.operations {
		op := &c.operations[i]
		if op.name != name {
			continue
		}
		if parameters := op.parameters(); len(parameters) == len(given) && (text == name || text == op.signature()) {
			converted, err := convert(parameters, given)
			return op, converted, err
		}
		signatures = append(signatures, op.signature())
	}
	if signatures == nil {
		return nil, nil, fail(badRequest, illegalArgument, "No operation %.100s found on this MBean", name)
	}
	return nil, nil, fail(badRequest, illegalArgument, "%.200s cannot take %d arguments. Known signatures: %s", text, len(given), strings.Join(signatures, ", "))
}

func convert(parameters []parameter, given []any) (arguments, error) {
	converted := arguments{}
	for i, p := range parameters {
		var err error
		switch text, isScalar := scalar(given[i]); {
		case p.javaType == javaMap:
			members, isObject := given[i].(object)
			if !isObject && given[i] != nil {
				decoder := json.NewDecoder(strings.NewReader(text))
				decoder.UseNumber()
				err = decoder.Decode(&members)
			}
			converted[p.name] = members
		case p.javaType == javaName && !isScalar:
			reference, _ := given[i].(object)
			converted[p.name] = reference["objectName"]
		case !isScalar:
			err = errors.ErrUnsupported
		case p.javaType == javaString, p.javaType == javaName:
			converted[p.name] = text
		case p.javaType == "boolean":
			converted[p.name], err = strconv.ParseBool(text)
		case p.javaType == "float":
			converted[p.name], err = strconv.ParseFloat(text, 64)
		case p.javaType == "int":
			converted[p.name], err = strconv.ParseInt(text, 10, 32)
		default:
			converted[p.name], err = strconv.ParseInt(text, 10, 64)
		}
		if err != nil {
			return nil, fail(badRequest, illegalArgument, "The argument %s is not a %s", p.name, p.javaType)
		}
	}
	return converted, nil
}

// scalar gives a JSON value as text, unless it is an object or an array.
func scalar(value any) (text string, ok bool) {
	switch value.(type) {
	case nil:
		return "", true
	case object, []any:
		return "", false
	}
	return fmt.Sprint(value), true
}

// call is an operation under way.
type call struct {
	*exchange
	bean      *bean
	arguments arguments
}

// text returns an argument, which is empty if this signature lacks it.
func (c *call) text(name string) string {
	text, _ := c.arguments[name].(string)
	return text
}

// number returns an argument, which is 0 if this signature lacks it.
func (c *call) number(name string) int64 {
	number, _ := c.arguments[name].(int64)
	return number
}

func (c *call) named(kind destination.Kind) destination.Name {
	return destination.Name{Kind: kind, Path: c.text("name")}
}

// target is a queue, unless its prefix says otherwise.
func (c *call) target() destination.Name { return destination.Parse(c.text("name"), destination.Queue) }

// backlog is that of a queue or a durable subscription.
func (c *call) backlog() admin.Backlog {
	if s, ok := c.bean.subject.(*subscriber); ok {
		return s.backlog()
	}
	return admin.Backlog{Queue: c.destination().FullName()}
}

// refuse is for an operation that Godwit cannot carry out.
func refuse(remedy string) func(*call) (any, error) {
	return func(*call) (any, error) {
		return nil, fail(badRequest, unsupported, "Godwit lacks this operation: %s", remedy)
	}
}

// isSoAlready is for an operation that starts what runs for as long as its bean exists, or resets a bean that has no counts.
func isSoAlready(*call) (any, error) { return nil, nil }

// unlessGone lets what does not exist be removed, as ActiveMQ does.
func unlessGone(err error) error {
	if errors.Is(err, admin.ErrNotFound) {
		return nil
	}
	return err
}

func queueOperations() []operation {
	return []operation{
		{"purge", "", "void", func(c *call) (any, error) {
			_, err := c.admin.Purge(c.ctx, c.backlog(), nil)
			return nil, err
		}},
		{"purge", "maximumMessages:long", "void", func(c *call) (_ any, err error) {
			if c.maximum() > 0 {
				_, err = onMatching(remove)(c)
			}
			return nil, err
		}},
		{"pause", "", "void", func(c *call) (any, error) { return nil, c.admin.Pause(c.backlog().Queue) }},
		{"resume", "", "void", func(c *call) (any, error) { return nil, c.admin.Resume(c.backlog().Queue) }},
		{"removeMessage", "messageId", "boolean", onOne(remove)},
		{"removeMatchingMessages", "selector", "int", onMatching(remove)},
		{"removeMatchingMessages", "selector maximumMessages:int", "int", onMatching(remove)},
		{"moveMessageTo", "messageId name", "boolean", onOne(move)},
		{"moveMatchingMessagesTo", "selector name", "int", onMatching(move)},
		{"moveMatchingMessagesTo", "selector name maximumMessages:int", "int", onMatching(move)},
		{"copyMessageTo", "messageId name", "boolean", onOne(duplicate)},
		{"copyMatchingMessagesTo", "selector name", "int", onMatching(duplicate)},
		{"copyMatchingMessagesTo", "selector name maximumMessages:int", "int", onMatching(duplicate)},
		{"retryMessage", "messageId", "boolean", onOne(retry)},
		{"retryMessages", "", "int", onMatching(retry)},
	}
}

// transfer does something with the selected messages of the bean's backlog.
type transfer func(*call, admin.Selection) (admin.Progress, error)

func remove(c *call, which admin.Selection) (admin.Progress, error) {
	return c.admin.Delete(c.ctx, c.backlog(), which, nil)
}

func move(c *call, which admin.Selection) (admin.Progress, error) {
	return c.admin.Move(c.ctx, c.backlog(), which, c.target(), nil)
}

func duplicate(c *call, which admin.Selection) (admin.Progress, error) {
	return c.admin.Copy(c.ctx, c.backlog(), which, c.target(), nil)
}

func retry(c *call, which admin.Selection) (admin.Progress, error) {
	return c.admin.Retry(c.ctx, c.backlog(), which, nil)
}

// onOne answers whether the message was there.
func onOne(do transfer) func(*call) (any, error) {
	return func(c *call) (any, error) {
		progress, err := do(c, admin.Selection{IDs: []string{c.text("messageId")}})
		if errors.Is(err, admin.ErrNotFound) {
			return false, nil
		}
		return progress.Done > 0, err
	}
}

// onMatching answers with a count. Without a selector, all messages match.
func onMatching(do transfer) func(*call) (any, error) {
	return func(c *call) (any, error) {
		selector := strings.TrimSpace(c.text("selector"))
		progress, err := do(c, admin.Selection{Selector: selector, All: selector == "", Limit: c.maximum()})
		return progress.Done, err
	}
}

// maximum is 0 for no limit.
func (c *call) maximum() int64 { return max(c.number("maximumMessages"), 0) }
