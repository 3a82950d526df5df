package config

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"sync"
)

// lookup matches the Spring expressions that only look a value up. Its groups are the source, the name in each of its
// spellings, and the default.
var lookup = sync.OnceValue(func() *regexp.Regexp {
	const (
		sources = `systemProperties|systemEnvironment|environment|T\((?:java\.lang\.)?System\)\.get(?:Property|env)`
		name    = `[\[(]\s*['"]([\w.-]+)['"]\s*[\])]|\.(\w+)`
	)
	return regexp.MustCompile(`^\s*(?:(` + sources + `)(?:` + name + `)|([\w.-]+))\s*(?:\?:\s*('[^']*'|"[^"]*"|-?\d+|true|false)\s*)?$`)
})

var errExpression = errors.New("a #{...} expression may only look up a system property, a variable of the environment, " +
	"a String bean or a name that -D sets; write the value, or a ${placeholder}")

// expand replaces the placeholders and the expressions in a text. What a placeholder's value holds is never evaluated,
// as that may be a password.
func (l *loader) expand(text string) (string, error) {
	var expanded strings.Builder
	for {
		before, inside, after, found := cutBraces(text, "#{")
		if found && strings.Count(before, "${") > strings.Count(before, "}") {
			return "", errors.New("a placeholder may not hold a #{...} expression; write its default as text")
		}
		value, err := l.expandWithin(before, 0)
		if expanded.WriteString(value); err != nil || !found {
			return expanded.String(), err
		}
		if inside, err = l.expandWithin(inside, 0); err == nil {
			value, err = l.evaluate(inside)
		}
		if err == nil {
			err = l.spend(len(value))
		}
		if err != nil {
			return "", err
		}
		expanded.WriteString(value)
		text = after
	}
}

func (l *loader) evaluate(expression string) (string, error) {
	parts := lookup().FindStringSubmatch(expression)
	if parts == nil {
		return "", errExpression
	}
	source, name, fallback := parts[1], parts[2]+parts[3]+parts[4], parts[5]
	value, found := l.defines[name]
	if bean := l.stringBean(name); source == "" && bean != nil {
		var err error
		if value, err = l.readString(bean); err != nil {
			return "", err
		}
		found = true
	}
	onlyVariables := source == "systemEnvironment" || strings.HasSuffix(source, "getenv")
	if onlyVariables || source == "environment" && !found {
		value, found = os.LookupEnv(name)
	}
	switch {
	// As in Spring, the default also takes the place of an empty value.
	case value == "" && fallback != "" && (source != "" || found):
		if fallback[0] == '\'' || fallback[0] == '"' {
			fallback = fallback[1 : len(fallback)-1]
		}
		return fallback, nil
	case found:
		return value, nil
	case source == "":
		return "", errExpression
	case onlyVariables:
		return "", fmt.Errorf("the environment has no variable %s; set it", name)
	}
	return "", fmt.Errorf("the system property %s is not set; pass -D %[1]s=VALUE", name)
}
