package wire

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/xmltree"
)

// longestLifetime keeps a time within what a Duration and a four-digit year can hold.
const longestLifetime = 200 * 365 * 24 * time.Hour

var durationForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^P(?:(\d{1,3})Y)?(?:(\d{1,4})M)?(?:(\d{1,5})D)?(?:T(?:(\d{1,6})H)?(?:(\d{1,8})M)?(?:(\d{1,9}(?:\.\d+)?)S)?)?$`)
})

// ReadTermination reads the InitialTerminationTime of a Subscribe, or the TerminationTime of a Renew. The zero time
// is never. Unless longest is 0, it is the limit, and what a request gets that names no time.
func ReadTermination(operation *xmltree.Element, now time.Time, longest time.Duration) (time.Time, error) {
	name := "TerminationTime"
	if operation.Local == "Subscribe" {
		name = "Initial" + name
	}
	latest := now.Add(longestLifetime)
	if longest > 0 {
		latest = now.Add(longest)
	}
	e := operation.Child(Namespace, name)
	switch {
	case e == nil && longest > 0:
		return latest, nil
	case longest == 0 && (e == nil || isTrue(attribute(e, instance, "nil"))):
		return time.Time{}, nil
	}
	if at := parseTime(strings.TrimSpace(e.Text), now); at.After(now) && !at.After(latest) {
		return at, nil
	}
	f := Refuse("Unacceptable"+name+"Fault", "%s must be a dateTime or a duration, in the future and no later than %s", name, latest.UTC().Format(time.RFC3339))
	f.more = appendTime(appendTime(nil, "wsnt:MinimumTime", now), "wsnt:MaximumTime", latest)
	return time.Time{}, f
}

// parseTime reads XML Schema's dateTime, in UTC unless it has a zone, or a duration from now. It is zero for other text.
func parseTime(text string, now time.Time) time.Time {
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05"} {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	parts := durationForm().FindStringSubmatch(text)
	if parts == nil || strings.HasSuffix(text, "T") {
		return time.Time{}
	}
	var n [6]float64
	for i := range n {
		n[i], _ = strconv.ParseFloat(parts[i+1], 64) // A part that is left out is 0.
	}
	at := now.UTC().AddDate(int(n[0]), int(n[1]), int(n[2]))
	return at.Add(time.Duration(n[3]) * time.Hour).Add(time.Duration(n[4]) * time.Minute).Add(time.Duration(n[5] * float64(time.Second)))
}

func appendTime(data []byte, name string, at time.Time) []byte {
	if at.IsZero() {
		return append(data, "<"+name+` xmlns:xsi="`+instance+`" xsi:nil="true"/>`...)
	}
	return appendText(data, name, at.UTC().Format("2006-01-02T15:04:05.000Z"))
}

// Subscribed returns the contents of a SubscribeResponse.
func Subscribed(address string, now, termination time.Time) []byte {
	data := appendTime(AppendReference(nil, "SubscriptionReference", address), "wsnt:CurrentTime", now)
	return appendTime(data, "wsnt:TerminationTime", termination)
}

// Renewed returns the contents of a RenewResponse.
func Renewed(now, termination time.Time) []byte {
	return appendTime(appendTime(nil, "wsnt:TerminationTime", termination), "wsnt:CurrentTime", now)
}
