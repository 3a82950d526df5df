package selector

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/message/messagetest"
)

func mustParse(t testing.TB, text string) *Selector {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatalf("%.200s: %v", text, err)
	}
	return s
}

// properties pairs up names and values.
func properties(pairs ...any) message.Map {
	var m message.Map
	for i := 0; i < len(pairs); i += 2 {
		m = m.With(pairs[i].(string), pairs[i+1])
	}
	return m
}

func withProperties(pairs ...any) Candidate {
	return Candidate{Message: messagetest.New(message.Content{Properties: properties(pairs...)})}
}

var sample = Candidate{Message: messagetest.New(message.Content{
	Header: message.Header{
		ID:          message.ID{Producer: message.ClientID{Connection: "ID:host-1", Session: 2, Value: 3}, Sequence: 4},
		Destination: destination.Parse("topic://prices", 0), ReplyTo: destination.Parse("queue://replies", 0),
		Type: "quote", GroupID: "g", GroupSequence: 3, Timestamp: 1000, Priority: 7, Persistent: true,
	},
	Properties: properties("byte", int8(5), "short", int16(5), "int", int32(5), "long", int64(5), "float", float32(5),
		"double", 5.0, "tenth", float32(0.1), "big", int64(1<<53+1), "least", int64(math.MinInt64), "nan", math.NaN(),
		"yes", true, "no", false, "s", "abc", "five", "5", "word", "TRUE", "empty", "", "lines", "a\nb", "odd", `5%_\'`,
		"csv", "a,b,,c,,", "größe", "é😀", "bytes", []byte{1}, "list", []any{"x", int32(2)}, "JMSXUserID", "u"),
})}

// requireTruth checks each line of the three texts, telling false from unknown by whether its negation matches.
func requireTruth(t *testing.T, c Candidate, prefix, trues, falses, unknowns string) {
	t.Helper()
	for want, lines := range map[[2]bool]string{{true, false}: trues, {false, true}: falses, {false, false}: unknowns} {
		for line := range strings.Lines(strings.TrimSpace(lines)) {
			text := strings.TrimSpace(line)
			got := [2]bool{mustParse(t, prefix+text).Matches(c), mustParse(t, prefix+"NOT ("+text+")").Matches(c)}
			if got != want {
				t.Errorf("%s and its negation are %v; want %v", text, got, want)
			}
		}
	}
}

func TestMissingValuesAreUnknown(t *testing.T) {
	requireTruth(t, sample, "", `
		v IS NULL AND s IS NOT NULL AND bytes IS NOT NULL AND empty IS NOT NULL
		v = 1 OR yes
		v + 1 IS NULL
		int NOT BETWEEN v AND 4`, `
		v = 1 AND no
		int BETWEEN v AND 4
		REGEX('a', v)`, `
		v
		NULL
		v <> 1
		v NOT LIKE 'a'
		v NOT IN ('a')
		v = 1 OR no
		v = 1 AND yes
		int BETWEEN v AND 6
		int BETWEEN 4 AND v`)
}

func TestMismatchedTypesAreFalse(t *testing.T) {
	requireTruth(t, sample, "", `
		five <> 5
		int NOT LIKE '5'
		yes > no AND s > five`, `
		five = 5
		five > 4
		five BETWEEN 1 AND 9
		five NOT BETWEEN 1 AND 2
		word = TRUE
		word
		bytes = 1`, `
		int IN ('5')
		-s = 1`)
}

func TestNumbersCompareByValue(t *testing.T) {
	requireTruth(t, sample, "", `
		byte = short AND short = int AND int = long AND long = float AND float = double AND byte = 5.0
		big = 9007199254740993 AND big > 9007199254740992
		least = -9223372036854775808 AND least > -1e19 AND big < 1e19 AND big < 1e999 AND least > -1e999
		7 / 2 = 3.5 AND 7 % 2 = 1 AND -7 % 2 = -1 AND 7.5 % 2 = 1.5
		0xFF = 255 AND 0x1e = 30 AND 010 = 8 AND 8L = 8 AND .5 = 5e-1 AND 5. = 5 AND 08.5 = 8.5
		1 + 2 * 3 - 4 = 3 AND 8 - 2 - 1 = 5 AND - -int = +5 AND int --1 = 6
		int > 4.5 AND 5.5 > int AND int >= 5 AND int <= 5.0 AND int BETWEEN 5 AND 5
		1 / 0 > big`, `
		tenth = 0.1
		big = 9007199254740992
		int NOT BETWEEN 5 AND 6
		nan = 1`, "")
}

func TestStrings(t *testing.T) {
	requireTruth(t, sample, "", `
		s LIKE 'a%' AND s LIKE '%c' AND s LIKE '_b_' AND s LIKE '%%a%b%c%%' AND empty LIKE '%' AND empty LIKE ''
		lines LIKE 'a_b' AND lines LIKE 'a%' AND größe LIKE '__'
		odd = '5%_\''' AND odd LIKE '%\_' AND odd LIKE '5!%!_%' ESCAPE '!' AND odd LIKE '5\%\_\\_' ESCAPE '\'
		s LIKE 'abc' ESCAPE 'b'
		s in ('x', 'abc') and s Not In ('ABC')
		s + 'd' = 'abcd' AND s + int + yes = 'abc5true' AND s + double = 'abc5.0'
		'' + 1e7 + -1.5e-10 + 1e-4 + 1 / 0 + -1 / 0 + nan = '1.0E7-1.5E-101.0E-4Infinity-InfinityNaN'`, `
		s LIKE 'b'
		s LIKE 'A%'
		s LIKE 'a.c'
		s LIKE 'abc_'
		s LIKE 'a!%' ESCAPE '!'`, "")
}

func TestFunctions(t *testing.T) {
	requireTruth(t, sample, "", `
		REGEX('b.*', s) AND REGEX('^5$', int) AND REGEX(s, 'xabcx') AND REGEX('[]a][\[b]\Q[[\E|c', s)
		REPLACE(s, '(a)(?<second>b)', '${second}$1\$$10') = 'ba$a0c'
		REPLACE(s, '(x)?', '$1-') = '-a-b-c-'
		INLIST(SPLIT(csv, ','), 'c') AND INLIST(SPLIT(csv, ','), '') AND INLIST(SPLIT(csv, ',', 2), 'b,,c,,')
		INLIST(SPLIT('a,', ',', -1), '') AND INLIST(SPLIT(empty, ','), '') AND INLIST(SPLIT('a', '', 2), '')
		INLIST(MAKELIST(1, s, (2 + 3)), int) AND INLIST(list, 'x') AND INLIST(list, 2)`, `
		REGEX('^b', s)
		INLIST(SPLIT('a,', ','), '')
		INLIST(MAKELIST('5'), int)
		INLIST(MAKELIST(1), v)`, "")
}

func TestConversionOfStrings(t *testing.T) {
	requireTruth(t, sample, ConvertPrefix, `
		five = 5 AND 5 = five AND five > 4.5 AND five BETWEEN 1 AND 9 AND int = '5' AND double = ' 5e0 '
		word = TRUE AND s = FALSE AND yes = 'true'`, `
		five = '05'
		s > 1
		'5.5' = 5
		word`, `
		int IN ('5')
		five - 1 = 4`)
	if mustParse(t, "five = 5").Matches(sample) {
		t.Error("a selector without the prefix converted a string")
	}
}

// In each of these ActiveMQ gives another answer, or throws an exception.
func TestDeliberateDifferencesFromActiveMQ(t *testing.T) {
	requireTruth(t, sample, "", `
		NOT int = 6 AND NOT s LIKE 'x' AND NOT int > 5 AND NOT s IN ('x') AND NOT s IS NULL
		int = byte AND -short = -5 AND INLIST(MAKELIST(5), long)
		2147483647 + 1 = 2147483648 AND big % 2 = 1 AND big > 9007199254740992.0 AND -0.0 = 0
		0L = 0 AND 0xFL = 15
		s - 1 > 0 OR yes`, `
		nan > 1
		nan = nan
		bytes = bytes`, `
		1 <> v
		v = w
		int + s = 1
		REGEX(('(' + s), s)
		REPLACE(v, 'a', 'b') = 'b'
		REPLACE(s, 'a', '$1') = 'b'
		REPLACE(s, 'a', '\') = 'b'
		INLIST(SPLIT(v, ','), 'a')
		INLIST(s, 'a')
		INLIST(bytes, 1)`)
}

func TestHeaders(t *testing.T) {
	requireTruth(t, sample, "", `
		JMSMessageID = 'ID:host-1:2:3:4' AND JMSType = 'quote' AND JMSCorrelationID IS NULL AND jmstype IS NULL
		JMSDestination = 'topic://prices' AND JMSReplyTo = 'queue://replies' AND JMSDeliveryMode = 'PERSISTENT'
		JMSPriority = 7 AND JMSTimestamp = 1000 AND JMSExpiration = 0 AND NOT JMSRedelivered AND JMSXDeliveryCount = 1
		JMSXGroupID = 'g' AND JMSXGroupSeq = 3 AND JMSXUserID = 'u'`, "", "")

	header := message.Header{Destination: sample.Message.Destination, Redeliveries: 2, UserID: "real"}
	c := Candidate{messagetest.New(message.Content{Header: header}), destination.Parse("queue://copy", 0), 3}
	requireTruth(t, c, "", `
		JMSDestination = 'queue://copy' AND JMSRedelivered AND JMSXDeliveryCount = 6 AND JMSXUserID = 'real'
		JMSMessageID IS NULL AND JMSReplyTo IS NULL AND JMSDeliveryMode = 'NON_PERSISTENT'`, "", "")

	header.OriginalDestination = destination.Parse("queue://orders", 0)
	c.Message = messagetest.New(message.Content{Header: header})
	requireTruth(t, c, "", "JMSDestination = 'queue://orders'", "", "")
}

func TestCommentsAreSkipped(t *testing.T) {
	text := "/* a ' */ int -- or not\r\n = /***/5"
	if s := mustParse(t, text); !s.Matches(sample) || s.String() != text {
		t.Errorf("%q does not match, or has lost its text", s)
	}
}

func TestBlankTextSelectsEverything(t *testing.T) {
	for _, text := range []string{"", " \t\n", ConvertPrefix} {
		if s := mustParse(t, text); s != nil || !s.Matches(sample) || s.String() != "" {
			t.Errorf("%q gave %v", text, s)
		}
	}
}

var invalid = map[string]string{
	"v > 'a'":                 "character 5: strings and conditions can only",
	"v BETWEEN TRUE AND 1":    "character 11: strings and conditions can only",
	"v = NULL":                "character 5: nothing equals NULL",
	"TRUE = 1":                "character 8: TRUE and FALSE cannot",
	"v IN (1, 2)":             `character 7: expected a string in single quotes, found "1"`,
	"v + 1 IN ('a')":          "character 1: IN must follow",
	"v + 1":                   "character 1: expected a condition",
	"v AND 'a'":               "character 7: expected a condition",
	"v LIKE 'a' ESCAPE 'ab'":  "character 19: the ESCAPE string",
	"é = 'a":                  "character 5: the string is not closed",
	"v /* = 1":                "character 3: the comment is not closed",
	"v != 1":                  `character 3: unexpected character "!"`,
	`"v" = 1`:                 "character 1: unexpected character",
	"(v = 1":                  `character 7: expected ")", found the end`,
	"v = 1 w":                 "character 7: expected an operator",
	"v NOT 1":                 "character 7: expected LIKE, BETWEEN or IN",
	"v =":                     "character 4: expected a value",
	"v = 08":                  `character 5: "08" is not a valid`,
	"v = 9223372036854775808": "is not a valid long",
	"regex('a', v)":           `character 1: no function "regex"`,
	"REGEX('a')":              "takes 1 arguments",
	"REGEX('(?=a)', v)":       "character 7: regular expressions have RE2's syntax",
	`REGEX('(a)\1', v)`:       "RE2",
	"REGEX('[a-z&&b]', v)":    "a character class cannot",
	"REGEX('[a[b]]', v)":      "a character class cannot",
	"INLIST('a', v)":          "character 8: expected a list",
	"XPATH '/a['":             "character 7: invalid XPath",
	"XPATH 'a) or (b'":        "invalid XPath",
	"XQUERY '/a'":             "XQUERY is not supported",
}

func requireInvalid(t *testing.T, text, reason string) {
	t.Helper()
	if s, err := Parse(text); s != nil || !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), reason) {
		t.Errorf("%.60s: got %v; want %q", text, err, reason)
	}
}

func TestErrorsSayWhatAndWhere(t *testing.T) {
	for text, reason := range invalid {
		requireInvalid(t, text, reason)
	}
}

func TestLimitsRefuse(t *testing.T) {
	requireInvalid(t, strings.Repeat("a", maxTextBytes+1), "the limit is")
	for _, opening := range []string{"(", "NOT ", "- ", "+", "1 + ", "a = ", "a = NOT ", "MAKELIST("} {
		requireInvalid(t, strings.Repeat(opening, 100_000)+"a", "nested at most")
	}
	for _, form := range []string{"a LIKE '%s'", "REGEX('%s', a)", "XPATH '%s'"} {
		requireInvalid(t, fmt.Sprintf(form, strings.Repeat("a", maxPatternBytes+1)), "a pattern may be at most")
	}
	requireInvalid(t, strings.Repeat("REGEX('a{1000}', a) OR ", 100)+"a", "instructions")
}

func TestLongChainsAreAccepted(t *testing.T) {
	requireTruth(t, sample, "", strings.Join([]string{
		strings.Repeat("(int = 4) OR ", 20_000) + "int = 5",
		strings.Repeat("int = 5 AND ", 20_000) + "yes",
		strings.Repeat("(", 400) + "yes" + strings.Repeat(" OR no)", 400),
	}, "\n"), "", "")
}

func TestPatternsThatInviteBacktrackingFinish(t *testing.T) {
	c := withProperties("v", strings.Repeat("a", 10_000))
	requireTruth(t, c, "", "", "v LIKE '"+strings.Repeat("%a", 200)+"b'\nREGEX('(a+)+b', v)", "")
}

func TestStringsCannotGrowWithoutLimit(t *testing.T) {
	c := withProperties("v", strings.Repeat("a", maxStringBytes/2+1))
	doubling := strings.Repeat("REPLACE(", 40) + "'a'" + strings.Repeat(", '.+', '$0$0$0$0')", 40)
	requireTruth(t, c, "", "v + v IS NULL\n"+doubling+" IS NULL", "", "")
}

func TestMatchingDoesNotAllocate(t *testing.T) {
	text := "s LIKE 'a%c' AND s IN ('abc') AND int * 2 BETWEEN 1 AND 10.5 AND (v = 1 OR JMSType = 'quote') AND s <> 1.5"
	for _, s := range []*Selector{mustParse(t, text), mustParse(t, ConvertPrefix+text+" AND five = 5")} {
		matched := false
		if allocations := testing.AllocsPerRun(100, func() { matched = s.Matches(sample) }); allocations > 0 || !matched {
			t.Errorf("%s: %v allocations, matched %v", s, allocations, matched)
		}
	}
}

func FuzzParse(f *testing.F) {
	for text := range invalid {
		f.Add(text)
	}
	f.Add("s LIKE 'a!%_%' ESCAPE '!' OR -int % 0x2 NOT BETWEEN .5 AND 1e3 -- note\n")
	f.Add(ConvertPrefix + "(five = 5 OR five IN ('5')) AND yes = 'true'")
	f.Add("INLIST(SPLIT(REPLACE(csv, '(a)', '$1,'), ',', 3), 'a') AND XPATH '//a[@b > 1]'")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			requireInvalid(t, text, "")
			return
		}
		var index Index[int]
		index.Add(s, 1)
		if found := index.Match(sample, nil); len(found) > 1 || (len(found) == 1) != s.Matches(sample) {
			t.Errorf("the index found %v, but Matches says %v", found, s.Matches(sample))
		}
	})
}
