package setting

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Value is a setting that parse reads into a field. What the field holds beforehand is its default.
func Value[T any](names string, field *T, form string, parse func(string) (T, error), about string) Rule {
	return Rule{Names: names, About: about, Form: form, Default: fmt.Sprint(*field), Set: func(text string) error {
		parsed, err := parse(text)
		if err == nil {
			*field = parsed
		}
		return err
	}}
}

// CommaList is a setting of names that commas separate.
func CommaList(names string, field *[]string, about string) Rule {
	return Value(names, field, "list", func(text string) (list []string, _ error) {
		for name := range strings.SplitSeq(text, ",") {
			if name = strings.TrimSpace(name); name != "" {
				list = append(list, name)
			}
		}
		return list, nil
	}, about).WithDefault("")
}

// Flag is true or false.
func Flag(names string, field *bool, about string) Rule {
	return Value(names, field, "boolean", ParseFlag, about)
}

// ParseFlag reads the words that Spring takes for true and false.
func ParseFlag(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", text)
}

// Only is a setting of which Godwit has just the given value. The remedy is for any other.
func Only(names, supported, remedy string) Rule {
	var given string
	return Value(names, &given, "only `"+supported+"`", func(text string) (string, error) {
		if on, err := ParseFlag(text); strings.TrimSpace(text) == supported || err == nil && strconv.FormatBool(on) == supported {
			return text, nil
		}
		return "", fmt.Errorf("%s; remove it, or set it to %s", remedy, supported)
	}, strings.ToUpper(remedy[:1])+remedy[1:]+".").WithDefault(supported)
}

// Integer is what a number is read into.
type Integer interface{ ~int | ~int32 | ~int64 }

// ParseInteger reads a whole number from least to most.
func ParseInteger(text string, least, most int64) (int64, error) {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil || number < least || number > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
	}
	return number, nil
}

// Between is a whole number from least to most.
func Between[T Integer](names string, field *T, least, most int64, about string) Rule {
	return Value(names, field, "number", func(text string) (T, error) {
		number, err := ParseInteger(text, least, most)
		return T(number), err
	}, about)
}

// Count is a whole number that is not negative.
func Count[T Integer](names string, field *T, about string) Rule {
	return Between(names, field, 0, math.MaxInt32, about)
}

// Millis is a time, of which -1, like 0, means that there is none.
func Millis(names string, field *time.Duration, about string) Rule {
	// Java's Long.MAX_VALUE is a common way to write "never", and is more than a Duration holds or a clock can add.
	const century = 100 * 365 * 24 * time.Hour
	return Value(names, field, "milliseconds", func(text string) (time.Duration, error) {
		number, err := ParseInteger(text, -1, math.MaxInt64)
		if err != nil {
			return 0, fmt.Errorf("%q is not a number of milliseconds", text)
		}
		return time.Duration(min(max(number, 0), century.Milliseconds())) * time.Millisecond, nil
	}, about).WithDefault(strconv.FormatInt(field.Milliseconds(), 10))
}

// Period is a time that cannot be 0.
func Period(names string, field *time.Duration, about string) Rule {
	return Millis(names, field, about).Then(func() error {
		if *field == 0 {
			return errors.New("it must be at least 1 millisecond")
		}
		return nil
	})
}

// Size is a number of bytes.
func Size(names string, field *int64, about string) Rule {
	return Value(names, field, "size", ParseSize, about).WithDefault(humanize.IBytes(uint64(*field)))
}

// ParseSize reads bytes, or a number with a unit in powers of 1024: "64 mb", "1g", "10 GB".
func ParseSize(text string) (int64, error) {
	digits, shift := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(text)), "b"), 0
	for i, unit := range []string{"k", "m", "g", "t"} {
		if number, found := strings.CutSuffix(strings.TrimSuffix(digits, "i"), unit); found {
			digits, shift = number, 10*(i+1)
			break
		}
	}
	number, err := ParseInteger(digits, 0, math.MaxInt64>>shift)
	if err != nil {
		return 0, fmt.Errorf(`%q is not a size; write a whole number of bytes, kb, mb or gb, such as "64 mb"`, text)
	}
	return number << shift, nil
}
