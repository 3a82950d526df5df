package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
)

// sourceFlags adds the flags that say where a configuration's placeholders come from.
func sourceFlags(command *cobra.Command, source *config.Source) {
	source.Defines, source.Hooks = map[string]string{}, builtInHooks
	command.Flags().StringVar(&source.Data, "data", "",
		"the data `folder`, ${activemq.data} (default: ./data; with a file, $ACTIVEMQ_DATA, or data in $ACTIVEMQ_BASE or beside the configuration's folder)")
	command.Flags().FuncP("define", "D", "set a placeholder as `name=value`; may be repeated", func(text string) error {
		name, value, found := strings.Cut(text, "=")
		if !found || name == "" {
			return errors.New("write it as name=value")
		}
		source.Defines[name] = value
		return nil
	})
}

// configFlags adds sourceFlags and the flag that names the file.
func configFlags(command *cobra.Command, source *config.Source) {
	command.Flags().StringVar(&source.File, "config", "", "the activemq.xml `file`")
	sourceFlags(command, source)
}

// accepted returns the options of a configuration that serve would accept.
func accepted(source config.Source) (server.Options, error) {
	loaded := config.Load(source)
	if err := loaded.Err(); err != nil {
		return server.Options{}, fmt.Errorf("%w; godwit check lists them", err)
	}
	return loaded.Options, nil
}
