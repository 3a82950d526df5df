package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/godwit-mq/godwit/internal/config"
	"github.com/godwit-mq/godwit/internal/server"
	"github.com/godwit-mq/godwit/internal/store/backup"
	"github.com/godwit-mq/godwit/internal/web"
)

func backupCommand() *cobra.Command {
	var replace bool
	o := operate("backup FILE", "Copy a running broker's messages to a file", cobra.ExactArgs(1), func(o *operator, arguments []string) (err error) {
		var summary backup.Summary
		fetch := func(to io.Writer) error {
			response, err := o.broker.open(o.Context(), http.MethodGet, web.BackupPath, nil)
			if err != nil {
				return err
			}
			if summary, err = verifyBackup(o.Command, "Copying", io.TeeReader(response.Body, to)); errors.Is(err, io.ErrUnexpectedEOF) {
				err = errors.New("the broker broke the backup off; its log says why")
			}
			if err == nil && summary.Damaged > 0 && replace && arguments[0] != "-" {
				err = keepEarlier(arguments[0])
			}
			return errors.Join(err, response.Body.Close())
		}
		switch {
		case arguments[0] != "-":
			err = writeWhole(arguments[0], replace, fetch)
		case isTerminal(o.OutOrStdout()):
			err = errors.New("a backup is not text; name a file, or redirect standard output")
		default:
			err = fetch(o.OutOrStdout())
			o.SetOut(o.ErrOrStderr())
		}
		if err != nil {
			return err
		}
		return o.print(map[string]uint64{"messages": summary.Messages, "damaged": summary.Damaged},
			func(s *sheet) { s.line("Backed up %s", messagesIn(summary)) })
	})
	o.Long = "Write what a running broker has stored, as it was at one moment, while it goes on serving.\n" +
		"The file gets its name only once it is whole, checked and synced. With - for FILE it goes to standard output."
	o.ValidArgsFunction = nil
	o.Flags().BoolVar(&replace, "replace", false, "replace FILE if it exists")
	return o.Command
}

// keepEarlier moves aside the backup that one without damaged messages is to replace, since it may have the only good
// copies of them. A file that has been kept so is not replaced.
func keepEarlier(path string) error {
	kept := path + ".before-damage"
	if _, err := os.Lstat(kept); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.Rename(path, kept); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// writeWhole gives a file its name only when it is written and durable. Only its owner can read it.
func writeWhole(path string, replace bool, write func(io.Writer) error) error {
	switch status, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !status.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file; name one, or - for standard output", path)
	case !replace:
		return fmt.Errorf("%s exists; name another file, or give --replace", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	if runtime.GOOS == "windows" {
		return nil // A folder cannot be synced there.
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

func restoreCommand() *cobra.Command {
	var (
		source    config.Source
		checkOnly bool
	)
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new store from a backup",
		Long: "Check a backup, and then fill the store that the configuration names, which has to be new and not in use.\n" +
			"Give the flags that serve gets, and run it as the broker's user. If it is interrupted, run it again.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, arguments []string) (err error) {
			options, err := accepted(source)
			if err != nil {
				return err
			}
			if status, err := os.Stat(arguments[0]); arguments[0] == "-" || err == nil && !status.Mode().IsRegular() {
				return errors.New("a backup is read twice, to check it first, so it has to be a plain file")
			}
			file, err := os.Open(arguments[0])
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, file.Close()) }()
			summary, err := verifyBackup(command, "Checking", file)
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name(), err)
			}
			outcome := "The backup is whole, with"
			if !checkOnly {
				outcome, err = "Restored", restore(command, options, file, summary)
			}
			if err == nil {
				_, err = fmt.Fprintln(command.OutOrStdout(), outcome, messagesIn(summary))
			}
			return err
		},
	}
	configFlags(command, &source)
	command.Flags().BoolVar(&checkOnly, "check", false, "only check the backup")
	return command
}

func restore(command *cobra.Command, options server.Options, file *os.File, summary backup.Summary) error {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	progress, done := progressBar(command, "Restoring")
	defer done()
	log := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	return server.Restore(command.Context(), options, file, summary, progress, log)
}

func verifyBackup(command *cobra.Command, doing string, from io.Reader) (backup.Summary, error) {
	progress, done := progressBar(command, doing)
	defer done()
	return backup.Verify(command.Context(), from, progress)
}

func messagesIn(summary backup.Summary) string {
	text := counted(int64(summary.Messages), "message")
	if summary.Damaged > 0 {
		text += ", leaving out " + counted(int64(summary.Damaged), "damaged message")
	}
	return text
}
