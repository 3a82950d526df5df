// Package cli has the commands of the godwit program, one to a file.
//
// A command writes only to its cobra.Command's streams and stops when that command's context ends, so that tests can
// run it in their own process.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Main runs the command that the process's arguments name, and returns its exit status.
// SIGINT or SIGTERM asks the command to stop, and a second one ends the process at once.
func Main() int {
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
	root.AddCommand(
		serveCommand(),
		checkCommand(),
		repairCommand(),
		importCommand(),
		backupCommand(),
		restoreCommand(),
		hashPasswordCommand(),
		sendCommand(),
		receiveCommand(),
	)
	return root
}
