package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/core/migrate"
	"github.com/godwit-mq/godwit/internal/server"
)

func importCommand() *cobra.Command {
	var (
		source config.Source
		how    server.ImportOptions
	)
	command := &cobra.Command{
		Use:   "import [FOLDER]...",
		Short: "Import a stopped ActiveMQ's messages, without serving",
		Long: "Copy a stopped ActiveMQ's queues, durable subscriptions, prepared transactions and scheduled jobs into\n" +
			"Godwit's store, as serve does at its first start. ActiveMQ's files are only read. Give the flags that serve gets.\n" +
			"If the data is not where the configuration says, name the KahaDB or mKahaDB folder, and the scheduler's.",
		RunE: func(command *cobra.Command, folders []string) error {
			options, err := accepted(source)
			if err != nil {
				return err
			}
			how.Folders = folders
			report, err := server.Import(command.Context(), options, how, slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil)))
			if err == nil && len(report.From) == 0 {
				err = errors.New("there is no data of ActiveMQ's in " + cmp.Or(strings.Join(options.Store.Foreign, ", "), "the store"))
			}
			if err == nil {
				_, err = fmt.Fprint(command.OutOrStdout(), describeImport(report))
			}
			return err
		},
	}
	configFlags(command, &source)
	command.Flags().BoolVar(&how.SkipDamaged, "skip-damaged", false, "log what cannot be read, and import the rest")
	return command
}

func describeImport(report server.ImportReport) string {
	from := strings.Join(report.From, ", ")
	if report.Before {
		return "Nothing to do: already imported from " + from + "\n"
	}
	text := tabulateCounts(report.Counts, "from "+from)
	if report.Skipped > 0 {
		text = fmt.Appendf(text, "Damage was skipped in %d places, which the log names.\n", report.Skipped)
	}
	return string(text)
}

// tabulateCounts ends with the total, and where that is from or has gone.
func tabulateCounts(counts []migrate.Count, where string) []byte {
	text, total := fmt.Appendf(nil, "%10s  %s\n", "MESSAGES", "IN"), int64(0)
	for _, count := range counts {
		name := count.Name
		if strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) {
			name = strconv.Quote(name)
		}
		text, total = fmt.Appendf(text, "%10d  %s\n", count.Messages, name), total+count.Messages
	}
	return fmt.Appendf(text, "%10d  in all, %s\n", total, where)
}
