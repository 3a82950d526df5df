package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/core/catalog"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

func repairCommand() *cobra.Command {
	var source config.Source
	command := &cobra.Command{
		Use:   "repair [JOURNAL]",
		Short: "Save what is intact in a damaged journal",
		Long: "Check every record of a stopped broker's journals. If any is damaged, copy the damaged files aside,\n" +
			"keep all that is intact and list what was lost. Name one journal's folder, or give the flags that serve gets.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			settings, err := storeToRepair(source, arguments)
			if err == nil {
				err = repair(command, settings.Journal)
			}
			if err != nil || len(arguments) > 0 {
				return err
			}
			others, err := server.OtherJournals(settings)
			for _, directory := range others {
				err = errors.Join(err, repair(command, directory))
			}
			return err
		},
	}
	configFlags(command, &source)
	return command
}

func repair(command *cobra.Command, directory string) error {
	report, err := journal.Repair(directory)
	if err != nil {
		return fmt.Errorf("repair %s: %w", directory, err)
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "Checked %s\n%s\n", directory, strings.TrimSpace(report.Describe(catalog.Describe)))
	return err
}

func storeToRepair(source config.Source, arguments []string) (server.Store, error) {
	if len(arguments) > 0 {
		if source.File != "" || source.Data != "" {
			return server.Store{}, errors.New("name the journal's folder or give --config and --data, but not both")
		}
		return server.Store{Journal: arguments[0]}, nil
	}
	options, err := accepted(source)
	if err != nil {
		return server.Store{}, err
	}
	if options.Store.Memory {
		return server.Store{}, errors.New("this broker keeps its messages in memory, so it has no journal")
	}
	return options.Store, nil
}
