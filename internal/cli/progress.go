package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
)

// progressBar draws a bar until erase is called, if there is a terminal for it.
func progressBar(command *cobra.Command, doing string) (draw func(done, total uint64), erase func()) {
	if !isTerminal(command.ErrOrStderr()) {
		return nil, func() {}
	}
	const period = 100 * time.Millisecond
	bar := progressbar.NewOptions64(1, progressbar.OptionSetWriter(command.ErrOrStderr()), progressbar.OptionSetDescription(doing),
		progressbar.OptionShowCount(), progressbar.OptionSetWidth(25))
	drawn := time.Now()
	// A bar that cannot be drawn is no reason to stop. One that is full would not go on when a further round comes.
	return func(done, total uint64) {
		if done < total && time.Since(drawn) >= period {
			bar.ChangeMax64(int64(total))
			_, drawn = bar.Set64(int64(done)), time.Now()
		}
	}, func() { _ = bar.Clear() }
}
