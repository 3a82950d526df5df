package metrics

import (
	"bufio"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The types of metric.
const (
	gauge   = "gauge"
	counter = "counter"
	untyped = "untyped"
)

// exposition writes Prometheus's text format, version 0.0.4. The writer keeps the first error.
type exposition struct {
	*bufio.Writer
	// name is that of the metric whose samples are being written.
	name string
}

func (e *exposition) begin(name, kind, help string) {
	e.name = name
	_, _ = e.WriteString("# HELP " + name + " " + help + "\n# TYPE " + name + " " + kind + "\n")
}

func (e *exposition) sample(labels string, value float64) {
	line := append(append(append(e.AvailableBuffer(), e.name...), labels...), ' ')
	if whole := int64(value); float64(whole) == value {
		line = strconv.AppendInt(line, whole, 10)
	} else {
		line = strconv.AppendFloat(line, value, 'g', -1, 64)
	}
	_, _ = e.Write(append(line, '\n'))
}

func (e *exposition) single(name, kind, help string, value float64) {
	e.begin(name, kind, help)
	e.sample("", value)
}

var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// labels writes names and values, which alternate. A value that is not plain UTF-8 could spoil the whole scrape,
// so it is quoted as in Go first.
func labels(pairs ...string) string {
	text, separator := "", "{"
	for ; len(pairs) > 0; pairs, separator = pairs[2:], "," {
		value := pairs[1]
		if !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) {
			value = strconv.Quote(value)
		}
		text += separator + pairs[0] + `="` + escapes.Replace(value) + `"`
	}
	return text + "}"
}
