package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// printable escapes all that a terminal would obey instead of showing, line ends and changes of direction included.
func printable(text string) string {
	var safe strings.Builder
	for text != "" {
		c, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(c) && (c != utf8.RuneError || size > 1) {
			safe.WriteRune(c)
		} else {
			safe.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return safe.String()
}

// clip shortens a text that would crowd a table.
func clip(text string) string {
	const most = 60
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// counted writes a number with its noun.
func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func bytesText(n int64) string { return humanize.IBytes(uint64(max(n, 0))) }

// when returns the word if the condition holds.
func when(condition bool, word string) string {
	if condition {
		return word
	}
	return ""
}

// notes joins the words that are not empty.
func notes(words ...string) (joined string) {
	for _, word := range words {
		joined += when(joined != "" && word != "", ", ") + word
	}
	return joined
}

// sheet is output for people. All that is written to it is made printable, and adjacent rows are aligned.
type sheet struct {
	table  *tabwriter.Writer
	output *bufio.Writer
}

// The buffer keeps the first error for flush.
func newSheet(output io.Writer) *sheet {
	buffered := bufio.NewWriter(output)
	return &sheet{tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0), buffered}
}

func (s *sheet) flush() error { return cmp.Or(s.table.Flush(), s.output.Flush()) }

func (s *sheet) line(format string, arguments ...any) {
	_, _ = fmt.Fprintln(s.table, printable(fmt.Sprintf(format, arguments...)))
}

// header writes a row of titles, which are separated by commas.
func (s *sheet) header(titles string) {
	_, _ = fmt.Fprintln(s.table, strings.ReplaceAll(titles, ",", "\t"))
}

func (s *sheet) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(printable(cellText(cell)), "-")
	}
	_, _ = fmt.Fprintln(s.table, strings.Join(texts, "\t"))
}

// field writes a row of a name and its value, unless that is empty.
func (s *sheet) field(name string, value any) {
	if cellText(value) != "" {
		s.row(name, value)
	}
}

func cellText(cell any) string {
	switch value := cell.(type) {
	case time.Time:
		return when(!value.IsZero(), value.Local().Format(time.DateTime))
	case bool:
		return cmp.Or(when(value, "yes"), "no")
	case int:
		return humanize.Comma(int64(value))
	case int64:
		return humanize.Comma(value)
	}
	return fmt.Sprint(cell)
}

// printJSON writes a value between two texts. It also escapes what JSON allows but a terminal would obey.
func printJSON(output io.Writer, before string, value any, after string) error {
	var plain, safe strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, c := range strings.TrimSuffix(plain.String(), "\n") {
		if unicode.IsGraphic(c) {
			safe.WriteRune(c)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, c) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(output, before+safe.String()+after)
	return err
}
