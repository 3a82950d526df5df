package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
)

// sourceFlags adds the flags that say where a configuration's placeholders come from.
func sourceFlags(command *cobra.Command, source *config.Source) {
	source.Defines = map[string]string{}
	command.Flags().StringVar(&source.Data, "data", "",
		"the data `folder`, ${activemq.data} (default: ./data, or data beside the configuration's folder)")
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
