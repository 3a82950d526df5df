package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/godwit-mq/godwit/internal/admin"
	"github.com/godwit-mq/godwit/internal/web"
)

// operator is a command that manages a running broker.
type operator struct {
	*cobra.Command
	broker    api
	json, yes bool
}

func operate(use, short string, arguments cobra.PositionalArgs, run func(*operator, []string) error) *operator {
	o := &operator{Command: &cobra.Command{Use: use, Short: short, ValidArgsFunction: cobra.NoFileCompletions}}
	o.Args = func(command *cobra.Command, given []string) error {
		if err := arguments(command, given); err != nil {
			return fmt.Errorf("%w\nUsage: %s", err, command.UseLine())
		}
		return nil
	}
	o.RunE = func(_ *cobra.Command, given []string) error { return run(o, given) }
	o.broker.addFlags(o.Command)
	o.Flags().BoolVar(&o.json, "json", false, "print JSON, for scripts")
	return o
}

// with adds subcommands.
func (o *operator) with(subcommands ...*operator) *operator {
	for _, subcommand := range subcommands {
		o.AddCommand(subcommand.Command)
	}
	return o
}

// destroying adds the flag that confirm needs.
func (o *operator) destroying() *operator {
	o.Flags().BoolVarP(&o.yes, "yes", "y", false, "do not ask first")
	return o
}

func get[Out any](o *operator, path string, input any) (output Out, _ error) {
	response, err := o.broker.open(o.Context(), http.MethodGet, path+"?"+web.Query(input), nil)
	if err != nil {
		return output, err
	}
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&output), response.Body.Close()); err != nil {
		return output, fmt.Errorf("read the broker's answer: %w", err)
	}
	return output, nil
}

// report reads from the broker, and prints the answer.
func report[Out any](o *operator, path string, input any, show func(*sheet, Out)) error {
	output, err := get[Out](o, path, input)
	if err != nil {
		return err
	}
	return o.print(output, func(s *sheet) { show(s, output) })
}

// print writes a result as JSON, or else as show lays it out.
func (o *operator) print(result any, show func(*sheet)) error {
	if o.json {
		return printJSON(o.OutOrStdout(), "", result, "\n")
	}
	s := newSheet(o.OutOrStdout())
	show(s)
	return s.flush()
}

// change has the broker do something, and then says that it is done.
func (o *operator) change(path string, input any, done string) error {
	response, err := o.broker.open(o.Context(), http.MethodPost, path, input)
	if err != nil {
		return err
	}
	return errors.Join(response.Body.Close(), o.print(web.Nothing{}, func(s *sheet) { s.line("%s", done) }))
}

// destroy is change, once the user has said yes to the question.
func (o *operator) destroy(question, path string, input any, done string) error {
	if err := o.confirm(question); err != nil {
		return err
	}
	return o.change(path, input, done)
}

// isTerminal is replaced by tests.
var isTerminal = func(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm returns an error unless the user says yes, or has done so with a flag.
func (o *operator) confirm(question string) error {
	if o.yes {
		return nil
	}
	question = printable(question)
	if !isTerminal(o.InOrStdin()) {
		return fmt.Errorf("%s There is no terminal to ask, so give --yes", question)
	}
	o.PrintErr(question, " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		lines := bufio.NewScanner(o.InOrStdin())
		lines.Scan()
		answers <- strings.ToLower(strings.TrimSpace(lines.Text()))
	}()
	select {
	case <-o.Context().Done():
		o.PrintErrln()
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	}
	return errors.New("nothing was changed")
}

// completing has the shell complete the first arguments, each with the destinations that its listing gives.
func (o *operator) completing(listings ...web.DestinationListing) *operator {
	o.ValidArgsFunction = func(_ *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(given) >= len(listings) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return o.destinationsLike(typed, listings[len(given)]), cobra.ShellCompDirectiveNoFileComp
	}
	return o
}

// What an argument can name.
var (
	anyDestination = web.DestinationListing{}
	aQueue         = web.DestinationListing{Kind: "queue"}
	deadLetters    = web.DestinationListing{DeadLetters: true}
)

// destinationsLike offers nothing if the broker does not answer soon. Clients choose the names, so it leaves out those
// in which a shell could find a meaning.
func (o *operator) destinationsLike(typed string, listing web.DestinationListing) (names []string) {
	ctx, cancel := context.WithTimeout(o.Context(), 3*time.Second)
	defer cancel()
	o.SetContext(ctx)
	found, err := get[admin.List[admin.Destination]](o, "/destinations", listing)
	if err != nil {
		return nil
	}
	plain := regexp.MustCompile(`^[\pL\pN_][\pL\pN_.:/@+-]*$`)
	for _, d := range found.Items {
		name := d.FullName().String()
		if d.Kind == "queue" && !strings.HasPrefix(typed, "queue:") && !strings.Contains(d.Name, "://") {
			name = d.Name
		}
		if strings.HasPrefix(name, typed) && plain.MatchString(name) {
			names = append(names, name)
		}
	}
	return names
}
