package replicated

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
)

func TestANameThatDoesNotResolveLeavesTheOtherZooKeeperServersInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		known := map[string][]string{"good": {"127.0.0.1", "::1"}}
		unresolved := make(chan string, 100)
		e := &ensemble{
			ctx:        t.Context(),
			unresolved: func(server string, _ error) { unresolved <- server },
			lookup: func(ctx context.Context, host string) ([]string, error) {
				if host == "silent" {
					<-ctx.Done()
				}
				if known[host] == nil {
					return nil, errors.New("no such host")
				}
				return known[host], nil
			},
		}
		if err := e.Init([]string{"silent:1", "gone:2", "good:3"}); err != nil {
			t.Fatal(err)
		}
		expectRound := func(afterFailure bool, want ...string) {
			t.Helper()
			got := map[string]bool{}
			for i := range want {
				address, allHaveFailed := e.Next()
				got[address] = true
				if allHaveFailed != (afterFailure && i == 0) {
					t.Errorf("attempt %d says that all have failed: %t", i, allHaveFailed)
				}
			}
			if !slices.Equal(slices.Sorted(maps.Keys(got)), want) {
				t.Errorf("it tried %v, not %v", got, want)
			}
		}
		expectRound(false, "127.0.0.1:3", "[::1]:3")
		if first, second := <-unresolved, <-unresolved; first != "gone:2" || second != "silent:1" {
			t.Errorf("it reported %s and %s", first, second)
		}
		clear(known)
		expectRound(true, "")
		known["gone"] = []string{"127.0.0.2"}
		expectRound(true, "127.0.0.2:2")
		e.Connected()
		expectRound(false, "127.0.0.2:2")
	})
}
