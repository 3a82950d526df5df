package config

import (
	"errors"
	"fmt"
	"strings"
)

const stringClass = "java.lang.String"

// textOf returns what a value stands for. That is the setting n itself, or one of its members.
func (l *loader) textOf(n, value *node) (string, error) {
	text := value.text
	if rest, marked := strings.CutPrefix(text, "#"); marked && value == n && n.plain {
		if bean := l.stringBean(rest); bean != nil {
			return l.readString(bean)
		} else if strings.HasPrefix(rest, "#") {
			text = rest
		}
	}
	if value != n && (value.name != "value" || len(value.members) > 0) {
		bean, err := l.resolve(value)
		if err != nil {
			return "", err
		} else if bean.name != stringClass {
			return "", fmt.Errorf("it takes a value, not %s", bean.name)
		}
		return l.readString(bean)
	}
	if n.literal {
		return text, nil
	}
	text, err := l.expand(text)
	if l.trimValues {
		text = strings.TrimFunc(text, func(c rune) bool { return c <= ' ' })
	}
	return text, err
}

// stringBean returns nil unless the id is that of a java.lang.String.
func (l *loader) stringBean(id string) *node {
	if bean := l.beans[id]; bean != nil && bean.name == stringClass {
		return bean
	}
	return nil
}

func (l *loader) readString(bean *node) (content string, _ error) {
	if bean.entered {
		return "", errors.New("it refers to a string that leads back to itself")
	}
	bean.used, bean.entered = true, true
	l.walk(bean, scope{rules: []rule{text("constructor-arg original", &content, "")}})
	bean.entered = false
	return content, l.spend(len(content))
}

// holdsNull reports whether <null/> is all that an element holds.
func (n *node) holdsNull() bool {
	return n.text == "" && n.merge == "" && len(n.members) == 1 && n.members[0].name == "null"
}

// isNull reports whether a setting is null. An element that stands for an object, such as a plugin, never is.
func (r rule) isNull(n *node) bool {
	isObject := r.open != nil && r.about != "" && !n.property
	return n.plain && n.text == "#null" || n.holdsNull() && !isObject
}

// applyNull refuses null for a value that has a default: ActiveMQ then fails, or takes it for the word "null".
func (r rule) applyNull() error {
	if r.set != nil && r.initial != "" {
		return errors.New("it cannot be null; give it a value, or leave it out")
	}
	if r.unset != nil {
		r.unset()
	}
	return nil
}
