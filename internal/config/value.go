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

	"github.com/dustin/go-humanize"
)

// value is a setting that parse reads into a field. What the field holds beforehand is its default.
func value[T any](names string, field *T, form string, parse func(string) (T, error), about string) rule {
	return rule{names: names, about: about, form: form, initial: fmt.Sprint(*field), set: func(_ *node, text string) error {
		parsed, err := parse(text)
		if err == nil {
			*field = parsed
		}
		return err
	}}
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

// commaList is a setting of names that commas separate.
func commaList(names string, field *[]string, about string) rule {
	return value(names, field, "list", func(text string) (list []string, _ error) {
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); name != "" {
				list = append(list, name)
			}
		}
		return list, nil
	}, about).withDefault("")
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
	return value(names, field, "boolean", parseFlag, about)
}

// inverse is a flag whose field holds the opposite.
func inverse(names string, field *bool, about string) rule {
	return value(names, field, "boolean", func(text string) (bool, error) {
		on, err := parseFlag(text)
		return !on, err
	}, about).withDefault(strconv.FormatBool(!*field))
}

func parseFlag(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// only is a setting of which Godwit has just the given value. The remedy is for any other.
func only(names, supported, remedy string) rule {
	var given string
	return value(names, &given, "only `"+supported+"`", func(text string) (string, error) {
		if on, err := parseFlag(text); strings.TrimSpace(text) == supported || err == nil && strconv.FormatBool(on) == supported {
			return text, nil
		}
		return "", fmt.Errorf("%s; remove it, or set it to %s", remedy, supported)
	}, "Any other value is refused: "+remedy+".").withDefault(supported)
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

type integer interface{ ~int | ~int32 | ~int64 }

func parseInteger(text string, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || number < least || number > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
	return number, nil
}

func between[T integer](names string, field *T, least, most int64, about string) rule {
	return value(names, field, "number", func(text string) (T, error) {
		number, err := parseInteger(text, least, most)
		return T(number), err
	}, about)
}

func count[T integer](names string, field *T, about string) rule {
	return between(names, field, 0, math.MaxInt32, about)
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

// millis is a time, of which -1, like 0, means that there is none.
func millis(names string, field *time.Duration, about string) rule {
	// Java's Long.MAX_VALUE is a common way to write "never", and is more than a Duration holds or a clock can add.
	const century = 100 * 365 * 24 * time.Hour
	return value(names, field, "milliseconds", func(text string) (time.Duration, error) {
		number, err := parseInteger(text, -1, math.MaxInt64)
		if err != nil {
			return 0, fmt.Errorf("%q is not a number of milliseconds", text)
		}
		return time.Duration(min(max(number, 0), century.Milliseconds())) * time.Millisecond, nil
	}, about).withDefault(strconv.FormatInt(field.Milliseconds(), 10))
}

// period is a time that cannot be 0.
func period(names string, field *time.Duration, about string) rule {
	return millis(names, field, about).then(func(*node) error {
		if *field == 0 {
			return errors.New("it must be at least 1 millisecond")
		}
		return nil
	})
}

func size(names string, field *int64, about string) rule {
	return value(names, field, "size", parseSize, about).withDefault(humanize.IBytes(uint64(*field)))
}

// parseSize reads bytes, or a number with a unit in powers of 1024: "64 mb", "1g", "10 GB".
func parseSize(text string) (int64, error) {
	digits, shift := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b"), 0
	for i, unit := range []string{"k", "m", "g", "t"} {
		if number, found := strings.CutSuffix(strings.TrimSuffix(digits, "i"), unit); found {
			digits, shift = number, 10*(i+1)
			break
		}
	}
	number, err := parseInteger(digits, 0, math.MaxInt64>>shift)
	if err != nil {
		return 0, fmt.Errorf(`%q is not a size; write a whole number of bytes, kb, mb or gb, such as "64 mb"`, text)
	}
	return number << shift, nil
}
