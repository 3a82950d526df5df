package login

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/security"
	"github.com/godwit-mq/godwit/internal/testkit"
)

const (
	here, there = "tcp://10.0.0.1:1", "tcp://10.0.0.2:1"
	right       = "sesame"
)

// anyName accepts one password for every name, and admits a guest if it is open.
type anyName struct{ open bool }

func (a anyName) Authenticate(given security.Credentials) (*security.Principal, error) {
	switch {
	case given.Password == right:
		return &security.Principal{Name: given.User}, nil
	case given.Password == "token":
		return &security.Principal{Name: given.User, Issuer: "https://issuer"}, nil
	case given.User == "expired":
		return nil, security.ErrToken
	case a.open:
		return &security.Principal{Name: "guest", Guest: true}, nil
	}
	return nil, errors.New("the password is wrong")
}

type door struct {
	*Checker
	anyName
	t *testing.T
}

func atDoor(t *testing.T, scenario func(d *door)) {
	synctest.Test(t, func(t *testing.T) { scenario(&door{Checker: NewChecker(nil), t: t}) })
}

// try returns how long the answer took.
func (d *door) try(user, password, from string) time.Duration {
	start := time.Now()
	_, err := d.Check(d.anyName, Attempt{Credentials: security.Credentials{User: user, Password: password}, From: from})
	if admitted := password == right || password == "token" || d.open; (err == nil) != admitted || !admitted && !errors.Is(err, security.ErrDenied) {
		d.t.Errorf("%s with %s: %v", user, password, err)
	}
	return time.Since(start)
}

// flood makes wrong guesses, and leaves before each answer.
func (d *door) flood(count int, who func(i int) (user, from string)) {
	gone := make(chan struct{})
	close(gone)
	for i := range count {
		user, from := who(i)
		_, _ = d.Check(d.anyName, Attempt{Credentials: security.Credentials{User: user, Password: fmt.Sprint(i)}, From: from, Done: gone})
	}
}

func (d *door) expectWait(user, password, from string, want time.Duration) {
	d.t.Helper()
	if got := d.try(user, password, from); got != want {
		d.t.Errorf("%s from %s waited %v, want %v", user, from, got, want)
	}
}

func TestWrongGuessesAreAnsweredEverMoreSlowlyAndThenForgiven(t *testing.T) {
	for _, open := range []bool{false, true} {
		atDoor(t, func(d *door) {
			d.open = open
			for i, millis := range []time.Duration{0, 0, 0, 0, 0, 0, 125, 250, 500, 1000, 2000, 2000} {
				d.expectWait([]string{"ann", "Ann", " ann"}[i%3], fmt.Sprint(i), here, millis*time.Millisecond)
			}
			d.expectWait("ann", right, here, longestPause)
			d.expectWait("ann", right, here, 0)
			time.Sleep(100 * time.Second)
			for i := range 1 + freeOfPair {
				d.expectWait("ann", fmt.Sprint(i), here, 0)
			}
		})
	}
}

func TestGuessesOnManyConnectionsQueueUp(t *testing.T) {
	atDoor(t, func(d *door) {
		waits := make([]time.Duration, 200)
		var guessers sync.WaitGroup
		for i := range waits {
			guessers.Go(func() { waits[i] = d.try("ann", fmt.Sprint(i), fmt.Sprintf("tcp://[2001:db8::%x]:1", i)) })
		}
		guessers.Wait()
		slices.Sort(waits)
		if early := slices.Index(waits, MaxWait); early != 11 || slices.Max(waits) != MaxWait {
			t.Errorf("%d were answered early, and the last after %v", early, slices.Max(waits))
		}
	})
}

func TestAGuesserThatDoesNotWaitLearnsNothing(t *testing.T) {
	atDoor(t, func(d *door) {
		d.flood(20, func(int) (string, string) { return "ann", here })
		var answers []error
		for _, password := range []string{right, "wrong"} {
			gone := make(chan struct{})
			time.AfterFunc(time.Second, func() { close(gone) })
			_, err := d.Check(d.anyName, Attempt{Credentials: security.Credentials{User: "ann", Password: password}, From: here, Done: gone})
			answers = append(answers, err)
		}
		if !slices.Equal(answers, []error{errGone, errGone}) {
			t.Errorf("the answers were %v", answers)
		}
		d.expectWait("ann", right, here, MaxWait-time.Second)
	})
}

func TestGuessesAtOneNameDelayNobodyElse(t *testing.T) {
	atDoor(t, func(d *door) {
		d.try("bob", right, here)
		d.try("ann", right, there)
		d.flood(1000, func(int) (string, string) { return "ann", here })
		d.expectWait("bob", right, here, 0)
		d.expectWait("ann", right, there, 0)
		d.expectWait("cy", right, there, 0)
		d.expectWait("ann", "token", here, 0)
	})
}

func TestGuessesAreSlowedAcrossNamesAndAcrossAddresses(t *testing.T) {
	atDoor(t, func(d *door) {
		d.flood(100, func(i int) (string, string) { return fmt.Sprint("user", i), here })
		d.expectWait("new", "wrong", here, MaxWait)
		d.flood(100, func(i int) (string, string) { return "ann", fmt.Sprintf("http://10.1.0.%d:1", i) })
		d.expectWait("ann", "wrong", there, MaxWait)
	})
}

func TestAnOldPasswordOrTokenIsNoGuess(t *testing.T) {
	atDoor(t, func(d *door) {
		for i := range 100 {
			d.expectWait("ann", "old", here, 0)
			d.expectWait("expired", fmt.Sprint(i), here, 0)
			d.expectWait(fmt.Sprint(i), "", here, 0)
		}
	})
}

func TestWhatIsRememberedIsBounded(t *testing.T) {
	table := map[uint64]line{}
	for key := range uint64(maxRemembered + 100) {
		remember(table, key, line{})
	}
	if _, hasLast := table[maxRemembered+99]; len(table) != maxRemembered || !hasLast {
		t.Errorf("the table has %d entries, and the last: %v", len(table), hasLast)
	}
}

func TestLoginsAreRecordedWithoutTheirPasswords(t *testing.T) {
	var main testkit.Log
	log := audit.New(main.Logger(slog.LevelInfo))
	defer log.Flush()
	log.Configure(audit.Options{Routine: true})
	d := door{Checker: NewChecker(log), t: t}
	d.try("ann", right, here)
	d.try("bob", "hunter2", here)
	if !main.Has("action=login user=ann from="+here+" outcome=done") || main.Has(right) ||
		!main.Has("user=bob from="+here+` outcome=refused reason="the password is wrong"`) || main.Has("hunter2") {
		t.Errorf("the log has:\n%s", &main)
	}
}
