package directory

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// The tests against a real server are in the config package, where they start from the settings that a team writes.

func TestRightsLapseOnceTheDirectoryHasBeenAwayForTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unreachable := &Rights{Period: DefaultPeriod}
		unreachable.snapshot.Store(new(security.Rights))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go unreachable.Follow(ctx, slog.New(slog.DiscardHandler), func() { t.Error("a failure counted as a change") })
		for _, want := range []bool{true, false} {
			time.Sleep(Grace)
			if unreachable.Allows(new(security.Principal), security.Read, destination.Name{Kind: destination.TempQueue}) != want {
				t.Errorf("whether the rights hold should be %v", want)
			}
		}
	})
}
