package console

import (
	"crypto/rand"
	"fmt"
	"html/template"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/selector"
)

func functions() template.FuncMap {
	return template.FuncMap{
		"link": link, "number": number, "brief": brief, "size": size, "count": count, "relative": relative, "sentence": sentence,
		"words":  strings.NewReplacer("_", " ").Replace,
		"millis": func(n any) string { return duration(time.Duration(toFloat(n) * float64(time.Millisecond))) },
		"moment": moment,
		// token tells one showing of a form from another.
		"token": rand.Text,
		// written is a selector as its client wrote it, without the prefix that STOMP's get.
		"written": func(text string) string { return strings.TrimPrefix(text, selector.ConvertPrefix) },
		"padded":  func(name string) bool { return name != strings.TrimSpace(name) },
		"queue":   func(text string) bool { return destination.Parse(text, 0).Kind == destination.Queue },
		// concrete tells whether a name can have a page of its own.
		"concrete": func(text string) bool {
			name := destination.Parse(text, 0)
			return !name.IsZero() && !name.IsPattern() && !name.IsComposite() && !strings.HasPrefix(name.Path, "ActiveMQ.Advisory.")
		},
	}
}

// toFloat takes a number of any type, or a pointer to one.
func toFloat(n any) float64 {
	return reflect.Indirect(reflect.ValueOf(n)).Convert(reflect.TypeFor[float64]()).Float()
}

// number writes a count in full, as in 1,234,567.
func number(n any) string { return humanize.Commaf(math.RoundToEven(toFloat(n))) }

func count(n any, noun string) string {
	if toFloat(n) != 1 {
		noun += "s"
	}
	return number(n) + " " + noun
}

// brief writes a count or a rate in little room, as in 0.5, 1,234 or 1.23M.
func brief(n any) string {
	if value := toFloat(n); value >= 100 && value < 100_000 {
		return number(value)
	}
	return scaled(toFloat(n), 1000, "", "k", "M", "G", "T")
}

func size(n any) string {
	return scaled(toFloat(n), 1024, " B", " KiB", " MiB", " GiB", " TiB", " PiB")
}

// scaled keeps three digits.
func scaled(value, step float64, units ...string) string {
	for ; value >= step-0.5 && len(units) > 1; value /= step {
		units = units[1:]
	}
	precision := math.Pow(10, max(2-math.Floor(math.Log10(max(value, 1))), 0))
	return strconv.FormatFloat(math.Round(value*precision)/precision, 'f', -1, 64) + units[0]
}

// duration keeps the two largest units, as in "3 h 20 min".
func duration(d time.Duration) string {
	if d >= time.Second && d < time.Minute {
		return brief(d.Seconds()) + " s"
	}
	units := []struct {
		length time.Duration
		name   string
	}{{24 * time.Hour, "d"}, {time.Hour, "h"}, {time.Minute, "min"}, {time.Second, "s"}}
	for i, unit := range units[:len(units)-1] {
		if d < unit.length {
			continue
		}
		text := fmt.Sprintf("%d %s", d/unit.length, unit.name)
		if rest := d % unit.length / units[i+1].length; rest > 0 {
			text += fmt.Sprintf(" %d %s", rest, units[i+1].name)
		}
		return text
	}
	return fmt.Sprintf("%d ms", d.Milliseconds())
}

func moment(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 MST") }

func relative(t time.Time) string {
	switch age := time.Since(t).Truncate(time.Second); {
	case age > 0:
		return duration(age) + " ago"
	case age < 0:
		return "in " + duration(-age)
	}
	return "now"
}

// sentence makes one of an error.
func sentence(text any) string {
	s := fmt.Sprint(text)
	if s == "" {
		return ""
	}
	first, length := utf8.DecodeRuneInString(s)
	if word, _, _ := strings.Cut(s, " "); strings.IndexFunc(word, func(r rune) bool { return !unicode.IsLower(r) }) < 0 {
		s = string(unicode.ToUpper(first)) + s[length:] // Any other word may be a name.
	}
	return strings.TrimSuffix(s, ".") + "."
}
