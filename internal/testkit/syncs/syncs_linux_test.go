package syncs

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestASyncFailsOnlyIfItIsToldTo(t *testing.T) {
	for _, errno := range []unix.Errno{0, unix.EIO} {
		command := exec.CommandContext(t.Context(), "sync", t.TempDir())
		if err := Start(command, func() unix.Errno { return errno }); err != nil {
			t.Skip(err)
		}
		if err := command.Wait(); (err != nil) != (errno != 0) {
			t.Errorf("with the error number %d, it ended with %v", errno, err)
		}
	}
}
