package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

func traceCommand() *operator {
	var input web.Tracing
	const short = "Tell what has happened to the messages with an id or correlation id, or that match a selector"
	o := operate("trace TEXT", short, cobra.ExactArgs(1), func(o *operator, given []string) error {
		input.Text = given[0]
		trace, err := get[admin.Trace](o, "/trace", input)
		if err != nil {
			return err
		}
		if err := o.print(trace, func(s *sheet) { showTrace(s, trace) }); err != nil || len(trace.Stories) > 0 {
			return err
		}
		return errors.New("no such message is waiting, or kept in history, where this user may read")
	})
	o.Flags().StringVar(&input.Destination, "in", "", "search only this `destination` or pattern")
	o.Flags().IntVar(&input.Limit, "limit", admin.DefaultStories, "tell at most `N` stories")
	o.Flags().BoolVar(&input.Thorough, "thorough", false, "read all waiting messages without history, even if history has an answer")
	return o
}

func showTrace(s *sheet, trace admin.Trace) {
	for i, story := range trace.Stories {
		if i > 0 {
			s.line("")
		}
		m := story.Message
		s.line("%s", notes(m.ID, when(m.CorrelationID != "", "correlation id "+m.CorrelationID), when(story.OriginalID != "", "a replay of "+story.OriginalID)))
		if m.Body.Text != "" {
			s.line("  %s", clip(m.Body.Text))
		}
		for _, step := range story.Steps {
			s.row("  "+step.Time.Local().Format(time.DateTime+".000"), step.Action, step.Text)
		}
		for _, place := range story.Places {
			s.row("  now", place.State, place.Text)
		}
		if story.Shortened {
			s.line("  There is more than can be listed.")
		}
	}
	if trace.More {
		s.line("There are more messages; raise --limit, or narrow the search.")
	} else if trace.Unsearched > 0 {
		s.line("Not searched for further copies: %s without history; add --thorough.", counted(trace.Unsearched, "waiting message"))
	}
}

// choosingPast adds the flags that say which messages of a history a command is for. None is chosen by default.
func (o *operator) choosingPast(which *admin.PastSelection) *operator {
	o.Flags().StringVar(&which.Since, "since", "", "the messages that arrived from this `time` on: 90m for so long ago, or 2027-01-02 15:04")
	o.Flags().StringVar(&which.Until, "until", "", "the messages that arrived up to this `time`")
	o.Flags().StringArrayVar(&which.IDs, "id", nil, "the message with this `id`; may be repeated")
	o.Flags().StringVar(&which.Selector, "selector", "", "the messages that match this `expression`")
	o.Flags().BoolVar(&which.All, "all", false, "all the messages in its history")
	o.PreRunE = func(*cobra.Command, []string) error {
		// A script's unset variable must not widen the choice.
		for _, name := range []string{"since", "until", "selector", "to", "subscription"} {
			if flag := o.Flag(name); flag != nil && flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		if which.All == (len(which.IDs) > 0 || which.Since+which.Until+which.Selector != "") {
			return errors.New("say which messages: either --all, or any of --since, --until, --id and --selector")
		}
		return cmp.Or(addZone(&which.Since), addZone(&which.Until))
	}
	return o.destroying().completing(anyDestination)
}

// addZone makes a moment mean the same to the broker. A time ago is left to the broker's clock.
func addZone(text *string) error {
	if _, err := time.ParseDuration(cmp.Or(*text, "0")); err == nil {
		return nil
	}
	moment, err := admin.ParseTime(*text, time.Now())
	*text = moment.Format(time.RFC3339Nano)
	return err
}

func replayCommand() *operator {
	var input web.Replaying
	o := operate("replay DEST", "Send messages from a destination's history again", cobra.ExactArgs(1), func(o *operator, given []string) error {
		input.Destination = given[0]
		where := "from " + fullName(input.Destination) + " to " + fullName(cmp.Or(input.To, input.Destination))
		if input.Subscription != "" {
			where = "from " + fullName(input.Destination) + " to " + subscriptionName(input.ClientID, input.Subscription)
		}
		count, err := o.countReplay(input)
		if err != nil {
			return err
		}
		what := counted(count.Messages, "message") + " " + where
		if count.Waiting > 0 {
			what += fmt.Sprintf(" (leaving out %s not yet consumed)", counted(count.Waiting, "message"))
		}
		if o.yes && !o.json {
			o.PrintErrln(printable("Replaying " + what + "."))
		}
		if count.Messages > 0 {
			if err := o.confirm("Replay " + what + "?"); err != nil {
				return err
			}
		}
		input.Since, input.Until = count.Since, count.Until
		return o.follow("/replay", input, "Replayed", where)
	}).choosingPast(&input.PastSelection)
	o.Flags().StringVar(&input.To, "to", "", "the `destination` that gets them (default: the queue that they are from)")
	o.Flags().StringVar(&input.Subscription, "subscription", "", "the `name` of the durable subscription that alone gets a topic's messages")
	o.Flags().StringVar(&input.ClientID, "client-id", "", "that subscription's client `id`, unless it is shared")
	return o
}

func (o *operator) countReplay(input web.Replaying) (count admin.ReplayCount, _ error) {
	response, err := o.broker.open(o.Context(), http.MethodPost, "/replay/count", input)
	if err != nil {
		return count, err
	}
	err = errors.Join(json.NewDecoder(response.Body).Decode(&count), response.Body.Close())
	return count, err
}

func eraseCommand() *operator {
	var input web.PastChoice
	return operate("erase DEST", "Erase chosen messages from a destination's history", cobra.ExactArgs(1), func(o *operator, given []string) error {
		input.Destination = given[0]
		from, what := "from the history of "+fullName(given[0]), "the chosen messages"
		if input.All {
			what = "everything"
		}
		if err := o.confirm("Erase " + what + " " + from + "?"); err != nil {
			return err
		}
		return o.follow("/erase", input, "Erased", from)
	}).choosingPast(&input.PastSelection)
}
