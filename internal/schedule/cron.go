package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"
)

const maxCronBytes = 1024

// cronField is one of the five fields of an entry. Its values run from first to last, and an entry may go up to
// tolerated. With first at 0 that extra value is 0 again, so day 7 is Sunday; otherwise it never comes.
type cronField struct {
	name                   string
	first, last, tolerated uint64
}

var cronFields = [...]cronField{
	{"minute", 0, 59, 60}, {"hour", 0, 23, 24}, {"day of the month", 1, 31, 32}, {"month", 1, 12, 12}, {"day of the week", 0, 6, 7},
}

var cronParser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom)

// nextTick returns the first time after the given one that a cron entry names, in the broker's time zone.
func nextTick(entry string, afterMillis int64) (int64, error) {
	if len(entry) > maxCronBytes {
		return 0, fmt.Errorf("%w: %s is longer than %d bytes", ErrInvalid, CronProperty, maxCronBytes)
	}
	ticks, err := parseCron(entry)
	if err != nil {
		return 0, fmt.Errorf("%w: %s %q: %w", ErrInvalid, CronProperty, entry, err)
	}
	next := ticks.Next(time.UnixMilli(afterMillis))
	if next.IsZero() {
		return 0, fmt.Errorf("%w: %s %q names no time to come", ErrInvalid, CronProperty, entry)
	}
	return next.UnixMilli(), nil
}

// parseCron hands the library plain lists of numbers, because its dialect is wider than ActiveMQ's, and counts steps
// differently.
func parseCron(entry string) (cron.Schedule, error) {
	fields := strings.Fields(entry)
	if len(fields) != len(cronFields) {
		return nil, errors.New("it needs five fields: minute, hour, day of the month, month and day of the week")
	}
	for i, field := range cronFields {
		if fields[i] = field.list(field.values(fields[i])); fields[i] == "" {
			return nil, fmt.Errorf("the %s must select numbers from %d to %d", field.name, field.first, field.last)
		}
	}
	return cronParser.Parse(strings.Join(fields, " "))
}

// values returns a bit for each value that the text selects, or none if it is invalid. A step applies to the whole
// list before it, and keeps the multiples of its number: "5-30/10" is 10, 20 and 30.
func (f cronField) values(text string) (set uint64) {
	list, stepText, hasStep := strings.Cut(text, "/")
	step, err := strconv.ParseUint(stepText, 10, 32)
	if !hasStep {
		step = 1
	} else if err != nil || step == 0 {
		return 0
	}
	for part := range strings.SplitSeq(list, ",") {
		from, to, ok := f.span(part)
		if !ok {
			return 0
		}
		for value := from; value <= to; value++ {
			if value%step == 0 && (value <= f.last || f.first == 0) {
				set |= 1 << (value % (f.last + 1))
			}
		}
	}
	return set
}

// span reads a wildcard, a range or a number.
func (f cronField) span(text string) (from, to uint64, ok bool) {
	if text == "*" || text == "?" {
		return f.first, f.last, true
	}
	fromText, toText, isRange := strings.Cut(text, "-")
	if !isRange {
		toText = fromText
	}
	from, fromErr := strconv.ParseUint(fromText, 10, 32)
	to, toErr := strconv.ParseUint(toText, 10, 32)
	return from, to, fromErr == nil && toErr == nil && f.first <= from && from <= to && to <= f.tolerated
}

// list spells out a set. A full one is "*", so that a day field which restricts nothing leaves the choice to the other.
func (f cronField) list(set uint64) string {
	var numbers []string
	for value := f.first; value <= f.last; value++ {
		if set&(1<<value) != 0 {
			numbers = append(numbers, strconv.FormatUint(value, 10))
		}
	}
	if uint64(len(numbers)) == f.last-f.first+1 {
		return "*"
	}
	return strings.Join(numbers, ",")
}
