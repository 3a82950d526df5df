package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/info"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

// exitTooFew is the exit status for errTooFew and errSkipped, which scripts want to tell from a failure.
const exitTooFew = 2

var errTooFew = errors.New("too few messages")

func exitStatus(err error) int {
	if errors.Is(err, errTooFew) || errors.Is(err, errSkipped) {
		return exitTooFew
	}
	return 1
}

// reception is what receive has been asked for. A count or timeout of 0 is no limit.
type reception struct {
	consumer info.Consumer
	count    uint
	timeout  time.Duration
}

func receiveCommand() *cobra.Command {
	var (
		broker remote
		r      reception
	)
	command := &cobra.Command{
		Use:   "receive DEST",
		Short: "Print messages, and acknowledge them",
		Long: "Print the body of each message on a line, and acknowledge it once it is printed. DEST is NAME or queue://NAME for\n" +
			"a queue, and topic://NAME for a topic. The exit status is 2 if it stops before --count messages have come.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			r.consumer.Destination = destination.Parse(arguments[0], destination.Queue)
			if _, err := r.consumer.Destination.Members(); err != nil {
				return err
			}
			if r.timeout < 0 {
				return errors.New("--timeout cannot be negative")
			}
			if r.timeout == 0 && !command.Flags().Changed("count") {
				r.count = 1
			}
			return broker.use(command.Context(), func(conn *client.Conn) error {
				return r.run(command.Context(), conn, command.OutOrStdout())
			})
		},
	}
	broker.addFlags(command)
	command.Flags().UintVar(&r.count, "count", 0, "stop after `N` messages; 0 is no limit (default: 1, or no limit with --timeout)")
	command.Flags().DurationVar(&r.timeout, "timeout", 0, "stop when no message has come for this `duration`, such as 5s (default: wait for ever)")
	command.Flags().StringVar(&r.consumer.Selector, "selector", "", "take only the messages that match this `expression`")
	return command
}

// run pulls one message at a time, so that it holds none back from other consumers.
func (r *reception) run(ctx context.Context, conn *client.Conn, output io.Writer) error {
	consumer, err := conn.Subscribe(r.consumer)
	if err != nil {
		return err
	}
	var printed uint
	for ; (r.count == 0 || printed < r.count) && ctx.Err() == nil; printed++ {
		delivery, err := consumer.Pull(ctx, r.timeout)
		if err != nil && ctx.Err() == nil {
			return err
		} else if delivery == nil {
			break
		}
		if err := printBody(output, delivery.Message); err != nil {
			return fmt.Errorf("print message %s: %w", delivery.Message.ID, err)
		}
		if err := conn.Acknowledge(delivery); err != nil {
			return err
		}
	}
	if printed < r.count {
		return fmt.Errorf("%w: %d of %d came", errTooFew, printed, r.count)
	}
	return nil
}

// printBody writes a map or a stream as JSON, and any other body as it is.
func printBody(output io.Writer, m *message.Message) error {
	body, err := m.Body()
	switch {
	case err != nil:
		return err
	case body.Kind == message.MapBody:
		return json.NewEncoder(output).Encode(forJSON(body.Map))
	case body.Kind == message.StreamBody:
		return json.NewEncoder(output).Encode(forJSON(body.Stream))
	}
	_, err = output.Write(append(slices.Clip(body.Bytes), '\n'))
	return err
}

func forJSON(value any) any {
	switch v := value.(type) {
	case message.Map:
		object := map[string]any{}
		for _, entry := range v {
			object[entry.Name] = forJSON(entry.Value)
		}
		return object
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = forJSON(element)
		}
		return list
	case message.Char:
		return string(rune(v))
	}
	if number := message.ValueOf(value).Float; math.IsNaN(number) || math.IsInf(number, 0) {
		return fmt.Sprint(number) // JSON has no such numbers.
	}
	return value
}
