package admin

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/queue"
)

// DeadLetters is the content of a dead-letter queue, in groups, the largest first.
type DeadLetters struct {
	Groups []DeadLetterGroup `json:"groups"`
	// Total counts the messages, and Ungrouped those beyond the limit of 1,000 groups.
	Total     int64 `json:"total"`
	Ungrouped int64 `json:"ungrouped"`
}

// DeadLetterGroup is the messages that died in one place for one kind of reason.
type DeadLetterGroup struct {
	// Cause is the first line of the recorded cause, with its ids and numbers masked, status codes aside. Example is one cause as it was recorded.
	Cause   string `json:"cause"`
	Example string `json:"example"`
	// Origin is the destination recorded on the messages, followed by the durable subscription if there is one.
	// Cause and Origin are Unknown if nothing is recorded.
	Origin string `json:"origin"`
	// Obstacle, unless it is empty, is why Retry would skip them.
	Obstacle string `json:"obstacle,omitempty"`
	Count    int64  `json:"count"`
	// Oldest and Newest are when the messages died, or were moved here.
	Oldest time.Time `json:"oldest,omitzero"`
	Newest time.Time `json:"newest,omitzero"`
}

// Unknown is the Cause or Origin of messages that record none.
const Unknown = "unknown"

const maxGroups = 1000

// DeadLetters reads a whole backlog, and groups its messages by cause and origin. Query.DeadLetters finds the queues to ask about.
func (a *Admin) DeadLetters(ctx context.Context, from Backlog) (DeadLetters, error) {
	const exampleBytes = 2 << 10
	backlog, err := a.backlog("group dead letters", from)
	if err != nil {
		return DeadLetters{}, err
	}
	found, places := DeadLetters{Groups: []DeadLetterGroup{}}, map[[2]string]int{}
	err = each(ctx, backlog, queue.Scope{InFlight: true}, func(l queue.Listed) bool {
		m := l.Message
		if found.Total++; m == nil {
			found.Ungrouped++
			return true
		}
		cause, origin, arrived := causeOf(m), originOf(m), timeOf(m.InTime)
		i, known := places[[2]string{cause, origin}]
		switch {
		case !known && len(places) == maxGroups:
			found.Ungrouped++
			return true
		case !known:
			i, places[[2]string{cause, origin}] = len(places), len(places)
			found.Groups = append(found.Groups, DeadLetterGroup{Cause: cause, Origin: origin, Oldest: arrived,
				Example: strings.Clone(cut(m.Property(message.CauseProperty).String, exampleBytes))})
			if err := backlog.CheckRetry(m.Origin()); err != nil {
				found.Groups[i].Obstacle = err.Error()
			}
		}
		g := &found.Groups[i]
		if g.Count++; arrived.Before(g.Oldest) {
			g.Oldest = arrived
		}
		if arrived.After(g.Newest) {
			g.Newest = arrived
		}
		return true
	})
	slices.SortStableFunc(found.Groups, func(x, y DeadLetterGroup) int { return cmp.Compare(y.Count, x.Count) })
	a.recordReading("group dead letters", from.String(), int(found.Total))
	return found, err
}

func originOf(m *message.Message) string { return cmp.Or(m.Origin().String(), Unknown) }

func causeOf(m *message.Message) string {
	return cmp.Or(generalize(m.Property(message.CauseProperty).String), Unknown)
}

// statusLabel ends the text before a number that tells causes apart, as in "HTTP 503" or "status code: 400".
var statusLabel = regexp.MustCompile(`(?i)(http(/[\d.]+)?|status|code|error)\W{1,3}$`)

// isStatus reports whether a word that follows a text is a status code.
func isStatus(before, word string) bool {
	const statusDigits, labelBytes = 3, 16
	return len(word) == statusDigits && strings.Trim(word, "0123456789") == "" && statusLabel.MatchString(before[max(len(before)-labelBytes, 0):])
}

// generalize leaves of a cause what it shares with others of its kind: its first line, without the settings that Java's
// client puts before the application's exception, and with "#" for each word that is a number or looks like an id.
func generalize(cause string) string {
	const readBytes, keptBytes, idDigits = 4 << 10, 300, 3
	cause, _, _ = strings.Cut(cut(cause, readBytes), "\n")
	if before, settings, ok := strings.Cut(cause, ":RedeliveryPolicy {"); ok {
		_, after, _ := strings.Cut(settings, "}")
		cause = before + after
	}
	isDigit := func(c byte) bool { return '0' <= c && c <= '9' }
	inWord := func(c byte) bool { return isDigit(c) || c == '-' || c == '_' || 'a' <= c|0x20 && c|0x20 <= 'z' }
	var general strings.Builder
	for start, end := 0, 0; start < len(cause); start = end {
		digits := 0
		for ; end < len(cause) && inWord(cause[end]); end++ {
			if isDigit(cause[end]) {
				digits++
			}
		}
		end = max(end, start+1)
		word := cause[start:end]
		varies := isDigit(word[0]) || digits >= idDigits || digits > 0 && strings.Contains(word, "-")
		if varies && !isStatus(cause[:start], word) {
			word = "#"
		}
		general.WriteString(word)
	}
	// A group is selected by this text, after a trip through JSON.
	return strings.TrimSpace(cut(strings.ToValidUTF8(general.String(), "?"), keptBytes))
}
