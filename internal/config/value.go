package config

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/setting"
)

// ruleOf makes a rule of a setting that does not depend on where it is given.
func ruleOf(s setting.Rule) rule {
	r := rule{names: s.Names, verdict: s.Verdict, about: s.About, form: s.Form, initial: s.Default}
	if s.Set != nil {
		r.set = func(_ *node, text string) error { return s.Set(text) }
	}
	return r
}

// value is a setting that parse reads into a field. What the field holds beforehand is its default.
func value[T any](names string, field *T, form string, parse func(string) (T, error), about string) rule {
	return ruleOf(setting.Value(names, field, form, parse, about))
}

// optional is a setting whose field is nil unless it is given. kind is flag, millis or the like.
func optional[T any](kind func(string, *T, string) rule, names string, field **T, about string) rule {
	given := new(T)
	return kind(names, given, about).withDefault("").then(func(*node) error {
		*field = given
		return nil
	})
}

func text(names string, field *string, about string) rule {
	return value(names, field, "text", func(text string) (string, error) { return text, nil }, about)
}

func checkedText(names string, field *string, check func(string) error, about string) rule {
	return text(names, field, about).then(func(*node) error { return check(*field) })
}

func commaList(names string, field *[]string, about string) rule {
	return ruleOf(setting.CommaList(names, field, about))
}

// folder is a path, which is relative to the working folder as it is for ActiveMQ.
func folder(names string, field *string, about string) rule {
	return value(names, field, "folder", func(text string) (string, error) {
		if text = strings.TrimPrefix(strings.TrimSpace(text), "file:"); text == "" {
			return "", errors.New("it is empty; name a folder")
		}
		return filepath.Abs(text)
	}, about)
}

func flag(names string, field *bool, about string) rule {
	return ruleOf(setting.Flag(names, field, about))
}

// inverse is a flag whose field holds the opposite.
func inverse(names string, field *bool, about string) rule {
	return value(names, field, "boolean", func(text string) (bool, error) {
		on, err := parseFlag(text)
		return !on, err
	}, about).withDefault(strconv.FormatBool(!*field))
}

// The parsers that rules of the file share with those of package setting.
var parseFlag, parseInteger, parseSize = setting.ParseFlag, setting.ParseInteger, setting.ParseSize

func only(names, supported, remedy string) rule {
	return ruleOf(setting.Only(names, supported, remedy))
}

// choice is one of some words, in any case.
func choice(names string, field *string, words []string, about string) rule {
	return value(names, field, "`"+strings.Join(words, "`, `")+"`", func(text string) (string, error) {
		i := slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, strings.TrimSpace(text)) })
		if i < 0 {
			return "", fmt.Errorf("%q is none of %s", text, strings.Join(words, ", "))
		}
		return words[i], nil
	}, about)
}

func between[T setting.Integer](names string, field *T, least, most int64, about string) rule {
	return ruleOf(setting.Between(names, field, least, most, about))
}

func count[T setting.Integer](names string, field *T, about string) rule {
	return ruleOf(setting.Count(names, field, about))
}

// limit is a count of which -1, like 0, means that there is none.
func limit(names string, field *int, about string) rule {
	return between(names, field, -1, math.MaxInt32, about).then(func(*node) error {
		*field = max(*field, 0)
		return nil
	})
}

func percent(names string, field *int, about string) rule {
	return between(names, field, 1, 100, about)
}

func factor(names string, field *float64, about string) rule {
	return value(names, field, "decimal", func(text string) (float64, error) {
		number, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || math.IsNaN(number) || number <= 0 || number > math.MaxInt32 {
			return 0, fmt.Errorf("%q is not a positive number such as 1.5", text)
		}
		return number, nil
	}, about)
}

func millis(names string, field *time.Duration, about string) rule {
	return ruleOf(setting.Millis(names, field, about))
}

func period(names string, field *time.Duration, about string) rule {
	return ruleOf(setting.Period(names, field, about))
}

func size(names string, field *int64, about string) rule {
	return ruleOf(setting.Size(names, field, about))
}
