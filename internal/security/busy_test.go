package security

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// After a restart all clients come at once, and each tries again only if its failure is temporary.
func TestACrowdOfLoginsOutlastsABusyBroker(t *testing.T) {
	const clients = 200
	hash, err := HashPassword("secret", MinCost)
	if err != nil {
		t.Fatal(err)
	}
	var logins []User
	for i := range clients {
		logins = append(logins, user(t, fmt.Sprint(i), hash))
	}
	users, usual := NewUsers(logins, nil), hashing
	t.Cleanup(func() { hashing = usual })
	synctest.Test(t, func(t *testing.T) {
		hashing = make(Gate, 1)
		hashing <- struct{}{}
		time.AfterFunc(gatePatience+time.Second, func() { <-hashing })
		var crowd sync.WaitGroup
		var turnedAway atomic.Int64
		for _, login := range logins {
			crowd.Go(func() {
				credentials := Credentials{User: login.Name, Password: "secret"}
				_, err := users.Authenticate(credentials)
				for errors.Is(err, ErrUnavailable) {
					turnedAway.Add(1)
					_, err = users.Authenticate(credentials)
				}
				if err != nil {
					t.Errorf("client %s gave up: %v", login.Name, err)
				}
			})
		}
		crowd.Wait()
		if turnedAway.Load() != clients {
			t.Errorf("%d logins were turned away, want %d", turnedAway.Load(), clients)
		}
	})
}
