package cli

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/export"
	"github.com/godwit-mq/godwit/internal/server"
)

func exportCommand() *cobra.Command {
	var (
		source config.Source
		how    export.Options
	)
	command := &cobra.Command{
		Use:   "export DIR",
		Short: "Write a stopped broker's messages as ActiveMQ's data folder",
		Long: "Write the queues, durable subscriptions, prepared transactions and scheduled jobs of a stopped broker into DIR,\n" +
			"as the data folder of an ActiveMQ, from 5.15 on, with the same configuration. Godwit's store is only read.\n" +
			"DIR must not exist, and appears only when it is whole. Give the flags that serve gets.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, arguments []string) error {
			options, err := accepted(source)
			if err != nil {
				return err
			}
			how.Folder, how.Logger = arguments[0], slog.New(slog.NewTextHandler(command.ErrOrStderr(), nil))
			progress := &passProgress{command: command, log: how.Logger, erase: func() {}, logged: time.Now()}
			how.Progress = progress.show
			report, err := server.Export(command.Context(), options, how)
			progress.erase()
			if err == nil {
				_, err = fmt.Fprint(command.OutOrStdout(), describeExport(how.Folder, report))
			}
			return err
		},
	}
	configFlags(command, &source)
	command.Flags().BoolVar(&how.SkipDamaged, "skip-damaged", false, "log the messages that cannot be read, and export the rest")
	return command
}

// passProgress shows the passes of an export: each as a bar on a terminal, and otherwise in the log.
type passProgress struct {
	command *cobra.Command
	log     *slog.Logger
	doing   string
	draw    func(done, total uint64)
	erase   func()
	logged  time.Time
}

func (p *passProgress) show(doing string, done, total uint64) {
	const logPeriod = 2 * time.Second
	if doing != p.doing {
		p.erase()
		p.doing = doing
		p.draw, p.erase = progressBar(p.command, doing)
	}
	if p.draw != nil {
		p.draw(done, total)
	} else if time.Since(p.logged) >= logPeriod {
		p.log.Info("exporting", "pass", doing, "messages", done, "of", total)
		p.logged = time.Now()
	}
}

func describeExport(folder string, report export.Report) string {
	text := append(tabulateCounts(report.Counts, "in "+folder), '\n')
	for _, part := range report.Folders {
		if part.Home != "" {
			text = fmt.Appendf(text, "%s takes the place of ActiveMQ's %s\n", filepath.Join(folder, part.Path), part.Home)
		}
	}
	for _, remark := range report.Remarks {
		text = fmt.Appendln(text, printable(remark))
	}
	return string(text)
}
