package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

var errSkipped = errors.New("skipped")

// choosing adds the flags that say which messages a command is for. None is chosen by default.
func (o *operator) choosing(which *admin.Selection) *operator {
	o.Flags().StringArrayVar(&which.IDs, "id", nil, "the message with this `id`; may be repeated")
	o.Flags().StringVar(&which.Selector, "selector", "", "the messages that match this `expression`")
	o.Flags().StringVar(&which.Text, "text", "", "the messages that have this `text` in an id, a property or the body")
	o.Flags().BoolVar(&which.Damaged, "damaged", false, "the messages that the store cannot read")
	o.Flags().BoolVar(&which.All, "all", false, "all the messages that wait")
	o.Flags().Int64Var(&which.Limit, "limit", 0, "stop after `N` messages")
	o.PreRunE = func(*cobra.Command, []string) error {
		// A script's unset variable must not widen the choice.
		for _, name := range []string{"selector", "text", "cause", "origin"} {
			if flag := o.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return fmt.Errorf("--%s is empty", name)
			}
		}
		if o.Flag("limit").Changed && which.Limit <= 0 {
			return errors.New("--limit must be at least 1")
		}
		if which.All == (len(which.IDs) > 0 || which.Damaged || which.Selector+which.Text+which.Cause+which.Origin != "") {
			return errors.New("say which messages: either --all, or any of --id, --selector, --text, --damaged, --cause and --origin")
		}
		return nil
	}
	return o.onBacklog().inGroup(&which.Cause, &which.Origin)
}

// follow runs an operation on many messages. It ends with "VERB N messages WHERE", also if that stopped short.
func (o *operator) follow(path string, input any, verb, where string) error {
	response, err := o.broker.open(o.Context(), http.MethodPost, path, input)
	if err != nil {
		return err
	}
	last, err := o.watch(response.Body)
	if err = errors.Join(err, response.Body.Close()); !last.Finished {
		return fmt.Errorf("stopped after at least %s; what is done stays done: %w", counted(last.Done, "message"), err)
	}
	err = o.print(last, func(s *sheet) {
		s.line("%s %s %s.", verb, counted(last.Done, "message"), where)
		if last.InFlight > 0 {
			s.line("Left %s in flight to consumers.", counted(last.InFlight, "message"))
		}
		if last.Missed > 0 {
			s.line("Missed %s that consumers took, or that expired, meanwhile.", counted(last.Missed, "message"))
		}
	})
	switch {
	case last.Error != "":
		return errors.New(printable(last.Error))
	case last.Skipped > 0:
		return fmt.Errorf("%w %s; the first because %s", errSkipped, counted(last.Skipped, "message"), printable(last.Reason))
	}
	return err
}

// watch reads steps up to the last, and shows them on a terminal.
func (o *operator) watch(stream io.Reader) (last web.Step, _ error) {
	draw, erase := progressBar(o.Command, "Messages")
	defer erase()
	for steps := json.NewDecoder(stream); !last.Finished; {
		if err := steps.Decode(&last); err != nil {
			return last, err
		}
		if draw != nil {
			draw(uint64(last.Scanned), uint64(last.Total))
		}
	}
	return last, nil
}

func transferCommand(name, short, verb string) *operator {
	var input web.Transfer
	return operate(name+" QUEUE DEST", short, cobra.ExactArgs(2), func(o *operator, given []string) error {
		var from string
		input.Backlog, from = o.backlog(given[0])
		input.To = given[1]
		return o.follow("/messages/"+name, input, verb, "from "+from+" to "+fullName(input.To))
	}).choosing(&input.Selection).completing(aQueue, anyDestination)
}

func moveCommand() *operator {
	return transferCommand("move", "Move messages to another destination", "Moved")
}

func copyCommand() *operator {
	return transferCommand("copy", "Copy messages to a destination", "Copied")
}

func retryCommand() *operator {
	var input web.Choice
	return operate("retry QUEUE", "Return dead letters to where they died", cobra.ExactArgs(1), func(o *operator, given []string) error {
		var from string
		input.Backlog, from = o.backlog(given[0])
		return o.follow("/dead-letters/retry", input, "Retried", "from "+from)
	}).choosing(&input.Selection).completing(deadLetters)
}

// confirmLoss asks before messages are deleted, saying how many there are.
func (o *operator) confirmLoss(question string, from web.Backlog, name string) error {
	page, err := get[admin.Page[admin.Message]](o, "/messages", web.Browsing{Backlog: from, Paging: web.Paging{Limit: 1}})
	if err != nil {
		return err
	}
	return o.confirm(fmt.Sprintf("%s %s, which holds %s?", question, name, counted(page.Total, "message")))
}

func deleteCommand() *operator {
	var input web.Choice
	return operate("delete QUEUE", "Delete chosen messages", cobra.ExactArgs(1), func(o *operator, given []string) error {
		var from string
		input.Backlog, from = o.backlog(given[0])
		question := "Delete the chosen messages from"
		if input.All && input.Limit == 0 {
			question = "Delete everything from"
		}
		if err := o.confirmLoss(question, input.Backlog, from); err != nil {
			return err
		}
		return o.follow("/messages/delete", input, "Deleted", "from "+from)
	}).choosing(&input.Selection).destroying().completing(aQueue)
}

func purgeCommand() *operator {
	return operate("purge QUEUE", "Delete all the messages that wait", cobra.ExactArgs(1), func(o *operator, given []string) error {
		backlog, from := o.backlog(given[0])
		if err := o.confirmLoss("Purge", backlog, from); err != nil {
			return err
		}
		return o.follow("/messages/purge", backlog, "Purged", "from "+from)
	}).onBacklog().destroying().completing(aQueue)
}
