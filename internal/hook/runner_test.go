package hook

import (
	"context"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

func TestOverdueCallsAreBoundedForEachClientAndInAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, release, started := newRunner("send", time.Second), make(chan struct{}), make(chan struct{}, 100)
		hang := func(client string, bytes int64) {
			_, err := run(r, client, bytes, func(context.Context) (any, error) {
				started <- struct{}{}
				<-release
				return nil, nil
			})
			testkit.ErrorIs(t, err, security.ErrUnavailable)
		}
		work := func(client string) error {
			_, err := run(r, client, 0, func(context.Context) (any, error) { return nil, nil })
			return err
		}
		for range 20 {
			hang("one", 0)
		}
		if len(started) != 8 {
			t.Errorf("one client started %d calls", len(started))
		}
		testkit.NoError(t, work("another"))
		for i := range 20 {
			hang(strconv.Itoa(i), maxOverdueBytes/4)
		}
		if len(started) != 8+4 {
			t.Errorf("all clients started %d calls", len(started))
		}
		close(release)
		synctest.Wait()
		testkit.NoError(t, work("one"))
		if r.overdueBytes != 0 || len(r.overdueByClient) != 0 {
			t.Errorf("%d bytes are still charged, to %v", r.overdueBytes, r.overdueByClient)
		}
	})
}
