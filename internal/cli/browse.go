package cli

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

// onBacklog lets the first argument name a queue, or with a flag a durable subscription.
func (o *operator) onBacklog() *operator {
	o.Flags().String("client-id", "", "take the first argument as the name of a durable subscription with this client `id`; '' for a shared one")
	return o
}

// backlog returns what an argument names, and how to speak of it.
func (o *operator) backlog(argument string) (web.Backlog, string) {
	if client := o.Flag("client-id"); client.Changed {
		return web.Backlog{ClientID: client.Value.String(), Subscription: argument}, subscriptionName(client.Value.String(), argument)
	}
	return web.Backlog{Destination: argument}, fullName(argument)
}

// paging adds the flags that pages goes by.
func (o *operator) paging(p *web.Paging) *operator {
	o.Flags().StringVar(&p.Selector, "selector", "", "list only those that match this `expression`")
	o.Flags().StringVar(&p.Text, "text", "", "list only those that have this `text` in an id, a property or the body")
	o.Flags().IntVar(&p.Limit, "limit", admin.DefaultPageSize, "list at most `N`; 0 is all")
	return o
}

// inGroup adds the flags that name a group of dead letters.
func (o *operator) inGroup(cause, origin *string) *operator {
	o.Flags().StringVar(cause, "cause", "", "only the dead letters with this `cause`, as dead-letters lists it")
	o.Flags().StringVar(origin, "origin", "", "only the dead letters with this `origin`, as dead-letters lists it")
	return o
}

// pages prints one page after another, so that any backlog fits in memory. As JSON they make one object.
// The input is a pointer to what holds the paging.
func pages[In, T any](o *operator, path string, input *In, paging *web.Paging, titles string, cells func(T) []any) error {
	limit, shown, s := paging.Limit, 0, newSheet(o.OutOrStdout())
	if limit < 0 {
		return errors.New("--limit cannot be negative")
	}
	const opening = `{"items":[`
	for {
		paging.Limit = cmp.Or(limit-min(shown, limit), admin.MaxPageSize)
		page, err := get[admin.Page[T]](o, path, *input)
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			if shown++; o.json {
				err = cmp.Or(err, printJSON(s.output, cmp.Or(when(shown == 1, opening), ",")+"\n", item, ""))
				continue
			} else if shown == 1 {
				s.header(titles)
			}
			s.row(cells(item)...)
		}
		last := page.Next == "" || shown == limit && limit > 0
		switch paging.Cursor = page.Next; {
		case !last:
		case o.json:
			err = cmp.Or(err, printJSON(s.output, when(shown == 0, opening)+"\n"+`],"total":`, page.Total, "}\n"))
		case shown == 0 && page.Total > 0:
			s.line("None of the %s matches.", cellText(page.Total))
			for _, hint := range page.Hints {
				s.line("%s", hint)
			}
		case shown == 0:
			s.line("No %s.", strings.TrimPrefix(path, "/"))
		case page.Next != "":
			s.line("Listed %s of %s. --limit 0 lists them all.", cellText(shown), cellText(page.Total))
		}
		if err = cmp.Or(err, s.flush()); err != nil || last {
			return err
		}
	}
}

func preview(m admin.Message) string {
	return clip(cmp.Or(m.Error, m.Body.Text, when(m.Body.Bytes > 0, fmt.Sprintf("(%s, %s)", m.Body.Kind, bytesText(int64(m.Body.Bytes))))))
}

func browseCommand() *operator {
	var input web.Browsing
	return operate("browse QUEUE", "List messages without taking them", cobra.ExactArgs(1), func(o *operator, given []string) error {
		input.Backlog, _ = o.backlog(given[0])
		return pages(o, "/messages", &input, &input.Paging, "ID,ARRIVED,PRIORITY,SIZE,NOTES,BODY", func(m admin.Message) []any {
			return []any{m.ID, m.Arrived, m.Priority, bytesText(int64(m.Bytes)),
				notes(when(m.InFlight, "in flight"), when(m.Redeliveries > 0, "redelivered")), preview(m)}
		})
	}).onBacklog().paging(&input.Paging).inGroup(&input.Cause, &input.Origin).completing(aQueue)
}

func jobsCommand() *operator {
	var input web.Paging
	return operate("jobs", "List or delete scheduled messages", cobra.NoArgs, func(o *operator, _ []string) error {
		return pages(o, "/jobs", &input, &input, "ID,DUE,DESTINATION,REPEATS,BODY", func(job admin.Job) []any {
			period := "every " + (time.Duration(job.PeriodMillis) * time.Millisecond).String()
			return []any{job.ID, job.Due, job.Message.Destination, notes(job.Cron, when(job.Repeats > 0, counted(job.Repeats, "time")),
				when(job.Repeats < 0, "for ever"), when(job.Repeats != 0 && job.PeriodMillis > 0, period)), preview(job.Message)}
		})
	}).paging(&input).with(
		operate("delete ID", "Delete a scheduled message", cobra.ExactArgs(1), func(o *operator, given []string) error {
			return o.destroy("Delete job "+given[0]+"?", "/jobs/delete", web.Item{ID: given[0]}, "Deleted job "+given[0]+".")
		}).destroying(),
	)
}

func showCommand() *operator {
	var bodyOnly bool
	command := operate("show QUEUE ID", "Show a message without taking it", cobra.ExactArgs(2), func(o *operator, given []string) error {
		input := web.Lookup{ID: given[1]}
		if input.Backlog, _ = o.backlog(given[0]); bodyOnly || o.json {
			input.BodyBytes = admin.MaxBodyBytes
		}
		m, err := get[admin.Message](o, "/messages/show", input)
		switch {
		case err != nil:
			return err
		case !bodyOnly:
			return o.print(m, func(s *sheet) { showMessage(s, m) })
		case m.Error != "":
			return errors.New(printable(m.Error))
		case m.Body.Truncated:
			return fmt.Errorf("the body is larger than the %s that can be shown", bytesText(admin.MaxBodyBytes))
		case isTerminal(o.OutOrStdout()):
			return o.print(nil, func(s *sheet) { showBody(s, m.Body) })
		case m.Body.Data == nil:
			m.Body.Data = []byte(m.Body.Text)
		}
		_, err = o.OutOrStdout().Write(m.Body.Data)
		return err
	}).onBacklog().completing(aQueue)
	command.Flags().BoolVar(&bodyOnly, "body", false, "print only the body: all of it, and byte for byte unless it goes to a terminal")
	command.MarkFlagsMutuallyExclusive("body", "json")
	return command
}

func showMessage(s *sheet, m admin.Message) {
	s.field("ID", m.ID)
	s.field("Error", m.Error)
	s.field("Destination", m.Destination)
	s.field("Origin", m.OriginalDestination)
	s.field("In flight to", m.Consumer)
	s.field("Sent", m.Timestamp)
	s.field("Arrived", m.Arrived)
	s.field("Expires", m.Expiration)
	s.field("Persistent", m.Persistent)
	s.field("Priority", m.Priority)
	s.field("Redeliveries", m.Redeliveries)
	s.field("Correlation ID", m.CorrelationID)
	s.field("Reply to", m.ReplyTo)
	s.field("Type", m.Type)
	s.field("Group", m.GroupID+when(m.GroupSequence != 0, fmt.Sprint(", number ", m.GroupSequence)))
	s.field("User", m.UserID)
	s.field("Size", bytesText(int64(m.Bytes)))
	s.field("Body", m.Body.Kind)
	if len(m.Properties) > 0 {
		s.line("")
		s.header("PROPERTY,TYPE,VALUE")
	}
	for _, property := range m.Properties {
		s.row(property.Name, property.Type, property.Value)
	}
	s.line("")
	if showBody(s, m.Body); m.Body.Truncated {
		s.line("… --body prints all of it.")
	}
}

// showBody keeps the lines and indentation of a text, and shows other bytes in hexadecimal.
func showBody(s *sheet, body admin.Body) {
	text := body.Text
	if text == "" {
		text = hex.Dump(body.Data)
	}
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\t", "    ").Replace(text)) {
		s.line("%s", strings.TrimSuffix(line, "\n"))
	}
}

func deadLettersCommand() *operator {
	return operate("dead-letters [QUEUE]", "Group dead letters by cause and origin", cobra.MaximumNArgs(1), func(o *operator, queues []string) error {
		if len(queues) == 0 {
			found, err := get[admin.List[admin.Destination]](o, "/destinations", deadLetters)
			if err != nil {
				return err
			}
			for _, d := range found.Items {
				if d.Size > 0 {
					queues = append(queues, d.FullName().String())
				}
			}
		}
		byQueue := map[string]admin.DeadLetters{}
		for _, queue := range queues {
			letters, err := get[admin.DeadLetters](o, "/dead-letters", web.Backlog{Destination: queue})
			if err != nil {
				return err
			}
			byQueue[fullName(queue)] = letters
		}
		return o.print(byQueue, func(s *sheet) {
			if len(queues) == 0 {
				s.line("No dead letters.")
			}
			for i, queue := range queues {
				if i > 0 {
					s.line("")
				}
				showDeadLetters(s, fullName(queue), byQueue[fullName(queue)])
			}
		})
	}).completing(deadLetters)
}

func showDeadLetters(s *sheet, queue string, letters admin.DeadLetters) {
	s.line("%s holds %s.", queue, counted(letters.Total, "message"))
	if len(letters.Groups) > 0 {
		s.header("COUNT,ORIGIN,NEWEST,CAUSE,NOTES")
	}
	for _, group := range letters.Groups {
		s.row(group.Count, group.Origin, group.Newest, group.Cause, when(group.Obstacle != "", "cannot be retried: "+group.Obstacle))
	}
	if letters.Ungrouped > 0 {
		s.line("… and %s in further groups.", cellText(letters.Ungrouped))
	}
}
