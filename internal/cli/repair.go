package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/broker"
	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/store/journal"
)

func repairCommand() *cobra.Command {
	var source config.Source
	command := &cobra.Command{
		Use:   "repair [JOURNAL]",
		Short: "Save what is intact in a damaged journal",
		Long: "Check every record of a stopped broker's journal. If any is damaged, copy the damaged files aside,\n" +
			"keep all that is intact and list what was lost. Name the journal's folder, or give the flags that serve gets.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			directory, err := journalToRepair(source, arguments)
			if err != nil {
				return err
			}
			report, err := journal.Repair(directory)
			if err != nil {
				return fmt.Errorf("repair %s: %w", directory, err)
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Checked %s\n%s\n", directory, strings.TrimSpace(report.Describe(broker.NameBacklog)))
			return err
		},
	}
	configFlags(command, &source)
	return command
}

func journalToRepair(source config.Source, arguments []string) (string, error) {
	if len(arguments) > 0 {
		if source.File != "" || source.Data != "" {
			return "", errors.New("name the journal's folder or give --config and --data, but not both")
		}
		return arguments[0], nil
	}
	loaded := config.Load(source)
	if err := loaded.Err(); err != nil {
		return "", fmt.Errorf("%w; godwit check lists them", err)
	}
	if loaded.Options.Store.Memory {
		return "", errors.New("this broker keeps its messages in memory, so it has no journal")
	}
	return loaded.Options.Store.Journal, nil
}
