package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
)

func checkCommand() *cobra.Command {
	var source config.Source
	command := &cobra.Command{
		Use:   "check FILE",
		Short: "List what serve would ignore or refuse in an activemq.xml",
		Long: "List what serve would ignore or refuse in an activemq.xml, without opening a socket or writing a file.\n" +
			"It also says which store of ActiveMQ's it finds, or where it has looked.\n" +
			"The exit status is 0 if serve would accept the file, else 1.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			source.File = arguments[0]
			loaded := config.Load(source)
			if _, err := io.WriteString(command.OutOrStdout(), describe(source.File, loaded)); err != nil {
				return err
			}
			return loaded.Err()
		},
	}
	sourceFlags(command, &source)
	return command
}

// describe lists the refusals last, where a terminal leaves them in view.
func describe(file string, loaded config.Result) string {
	var text strings.Builder
	if loaded.Err() == nil {
		fmt.Fprintf(&text, "%s: %s\n", file, describeActiveMQStore(loaded.Options.Store))
	}
	if loaded.Err() == nil && len(loaded.Options.Connectors) == 0 {
		fmt.Fprintf(&text, "%s: it has no transportConnector, so no client can connect; if it is from Amazon MQ, see docs/guides/amazon-mq.md\n", file)
	}
	for _, finding := range loaded.Ignored {
		fmt.Fprintf(&text, "%s: ignored: %s: %s\n", finding.Place(), finding.Setting, finding.Text)
	}
	for _, finding := range loaded.Refused {
		fmt.Fprintf(&text, "%s: refused: %s: %s\n", finding.Place(), finding.Setting, finding.Text)
	}
	if loaded.Err() == nil {
		fmt.Fprintf(&text, "%s is accepted\n", file)
	}
	return text.String()
}
