package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/message"
	"github.com/godwit-mq/godwit/internal/protocol/openwire/client"
)

func sendCommand() *cobra.Command {
	var (
		broker        remote
		nonPersistent bool
		content       message.Content
	)
	command := &cobra.Command{
		Use:   "send DEST [BODY]",
		Short: "Send a message",
		Long: "Send one persistent message, and wait until the broker has confirmed it. DEST is NAME or queue://NAME for a queue,\n" +
			"and topic://NAME for a topic. Without BODY, all of standard input is the body.\n" +
			"Valid UTF-8 is sent as a text message, and anything else as a bytes message.",
		Args: cobra.RangeArgs(1, 2),
		RunE: func(command *cobra.Command, arguments []string) error {
			content.Header = message.Header{
				Destination: destination.Parse(arguments[0], destination.Queue), Persistent: !nonPersistent, Priority: message.DefaultPriority,
			}
			if _, err := content.Destination.Members(); err != nil {
				return err
			}
			input := command.InOrStdin()
			if len(arguments) > 1 {
				input = strings.NewReader(arguments[1])
			}
			return broker.use(command.Context(), func(conn *client.Conn) (err error) {
				if content.Body, err = readBody(command.Context(), input, conn.MaxFrameBytes()); err != nil {
					return err
				}
				return conn.Send(content)
			})
		},
	}
	broker.addFlags(command)
	command.Flags().BoolVar(&nonPersistent, "non-persistent", false, "let the broker lose the message when it stops")
	command.Flags().FuncP("property", "p", "set a property as `name=text`, or as name:TYPE=value for a type such as int, long, double or boolean; may be repeated",
		func(text string) error {
			name, value, err := parseProperty(text)
			content.Properties = content.Properties.With(name, value)
			return err
		})
	return command
}

// readBody gives up when the context ends, as a read of a terminal cannot be interrupted.
func readBody(ctx context.Context, input io.Reader, limit int64) (message.Body, error) {
	var data []byte
	read := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(io.LimitReader(input, limit+1))
		read <- err
	}()
	select {
	case <-ctx.Done():
		return message.Body{}, context.Cause(ctx)
	case err := <-read:
		if err != nil {
			return message.Body{}, fmt.Errorf("read the body: %w", err)
		}
	}
	switch {
	case int64(len(data)) > limit:
		return message.Body{}, fmt.Errorf("the body is larger than the broker's wireFormat.maxFrameSize of %d bytes", limit)
	case utf8.Valid(data):
		return message.Body{Kind: message.TextBody, Bytes: data}, nil
	default:
		return message.Body{Kind: message.BytesBody, Bytes: data}, nil
	}
}

func parseProperty(text string) (name string, value any, err error) {
	name, text, found := strings.Cut(text, "=")
	name, kind, _ := strings.Cut(name, ":")
	if !found || name == "" {
		return "", nil, errors.New("write it as name=text or name:TYPE=value")
	}
	value, err = message.ParseText(cmp.Or(kind, "string"), text)
	return name, value, err
}
