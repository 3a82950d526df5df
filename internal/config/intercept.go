package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/intercept"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/selector"
)

func (l *loader) messageRulesRule() rule {
	return group("messageRulesPlugin", "[Rejects, changes or reroutes](rules.md) what clients send.",
		element("messageRule", "One rule.", l.messageRuleScope).repeated())
}

func (l *loader) messageRuleScope(*node) scope {
	var r intercept.Rule
	priority := func(names string, field *int, about string) rule {
		return between(names, field, 0, message.MaxPriority, about)
	}
	return scope{rules: append(patternRules(&r.Pattern),
		value("selector", &r.Selector, "selector", selector.Parse, "The condition. Without one it applies to every message.").withDefault(""),
		checkedText("reject", &r.Reject, needReason, "Refuses the message, and tells the sender this."),
		setPropertyRule(&r.Set).repeated(),
		removePropertyRule(&r.Remove).repeated(),
		optional(millis, "timeToLive", &r.TimeToLive, "Has the message expire after so long; 0 is never."),
		optional(priority, "priority", &r.Priority, "Gives the message this priority."),
		destinationName("routeTo", &r.RouteTo, destination.Queue, "The queue, or `topic://name`, that gets the message instead."),
	), finish: func() error {
		rules := &l.Options.Broker.Intercept.Rules
		*rules = append(*rules, r)
		return cmp.Or(needPattern(r.Pattern), r.Check())
	}}
}

func needReason(reason string) error {
	if strings.TrimSpace(reason) == "" {
		return errors.New("it is empty; write what the sender is to be told")
	}
	return nil
}

func setPropertyRule(set *message.Map) rule {
	return element("setProperty", "Gives the message a property, in place of any that has the name.", func(*node) scope {
		var name string
		var given *string
		kind := "string"
		return scope{rules: []rule{
			text("name", &name, "Its name and its value."),
			optional(text, "value", &given, likewise),
			choice("type", &kind, []string{"string", "boolean", "byte", "short", "int", "long", "float", "double"}, "Its type."),
		}, finish: func() error {
			if given == nil {
				return errors.New("it needs a value")
			}
			parsed, err := message.ParseText(kind, *given)
			if err != nil {
				return fmt.Errorf("its value is not of the type %s", kind)
			}
			*set = append(*set, message.Entry{Name: name, Value: parsed})
			return nil
		}}
	})
}

func removePropertyRule(remove *[]string) rule {
	return element("removeProperty", "Takes a property from the message.", func(*node) scope {
		var name string
		return scope{rules: []rule{text("name", &name, "Its name.")}, finish: always(func() { *remove = append(*remove, name) })}
	})
}
