// Package cli has the commands of the godwit program.
//
// A command writes only to its cobra.Command's streams and stops when that command's context ends, so that tests can
// run it in their own process.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/hook"
	"github.com/godwit-mq/godwit/internal/server"
)

// builtInHooks are those that the program was built with, or nil. Each command that reads a configuration adds them.
var builtInHooks *hook.Hooks

// Main runs the command that the process's arguments name, and returns its exit status.
// SIGINT or SIGTERM asks the command to stop, and a second one ends the process at once.
func Main(hooks *hook.Hooks) int {
	builtInHooks = hooks
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		return exitStatus(err)
	}
	return 0
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use: "godwit", Short: "A message broker that takes the place of ActiveMQ Classic", SilenceUsage: true,
	}
	root.SetErrPrefix("godwit:")
	root.Version = server.Version()
	root.SetVersionTemplate("godwit {{.Version}}\n")
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	operators := func(title string, commands ...*operator) {
		var plain []*cobra.Command
		for _, command := range commands {
			plain = append(plain, command.Command)
		}
		group(title, plain...)
	}
	group("Run a broker:", serveCommand(), checkCommand(), importCommand(), exportCommand(), backupCommand(), restoreCommand(), repairCommand(), hashPasswordCommand())
	group("Be a client:", sendCommand(), receiveCommand())
	operators("Look into a running broker:", statusCommand(), whyCommand(), traceCommand(), destinationsCommand(), connectionsCommand(), consumersCommand(),
		producersCommand(), subscriptionsCommand(), jobsCommand(), transactionsCommand(), diskCommand(), sharesCommand(),
		membersCommand(), mirrorCommand(), bridgesCommand())
	operators("Manage its messages:", browseCommand(), showCommand(), moveCommand(), copyCommand(), deleteCommand(), purgeCommand(),
		pauseCommand(), resumeCommand(), deadLettersCommand(), retryCommand(), replayCommand(), eraseCommand())
	root.AddCommand(versionCommand())
	return root
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print this program's version", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(command.OutOrStdout(), "godwit %s (%s, %s/%s)\n", server.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
