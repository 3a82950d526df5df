package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/godwit-mq/godwit/internal/security"
)

func hashPasswordCommand() *cobra.Command {
	var cost int
	command := &cobra.Command{
		Use:   "hash-password",
		Short: "Print a hash that stands for a password in activemq.xml or users.properties",
		Long: "Print a bcrypt hash that stands for a password in activemq.xml or users.properties.\n" +
			"The password is asked for at a terminal, and is otherwise the first line of standard input.",
		Args: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) > 0 {
				return errors.New("give the password on standard input, as other users can see arguments")
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			password, err := readPassword(command)
			if err != nil {
				return err
			}
			hash, err := security.HashPassword(password, cost)
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), hash)
			return err
		},
	}
	command.Flags().IntVar(&cost, "cost", security.DefaultCost,
		fmt.Sprintf("from %d to %d; each step doubles the time of a check", security.MinCost, security.MaxCost))
	return command
}

func readPassword(command *cobra.Command) (string, error) {
	terminal, ok := command.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(terminal.Fd())) {
		lines := bufio.NewScanner(command.InOrStdin())
		lines.Scan()
		return lines.Text(), lines.Err()
	}
	// In raw mode Ctrl-C ends the reading, and so cannot leave the terminal without its echo.
	state, err := term.MakeRaw(int(terminal.Fd()))
	if err != nil {
		return "", err
	}
	prompt := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{terminal, command.ErrOrStderr()}, "")
	password, err := prompt.ReadPassword("Password: ")
	return password, cmp.Or(err, term.Restore(int(terminal.Fd()), state))
}
