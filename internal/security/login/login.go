// Package login is the one way in, for every port: it checks credentials, slows those who guess, and records the outcome.
package login

import (
	"errors"
	"fmt"
	"time"

	"github.com/godwit-mq/godwit/internal/audit"
	"github.com/godwit-mq/godwit/internal/security"
)

var errGone = fmt.Errorf("%w: the client did not wait for its turn", security.ErrUnavailable)

// Attempt is a client's request to log in.
type Attempt struct {
	security.Credentials
	// From is the client's address, such as "tcp://10.0.0.1:4000".
	From string
	// Done, unless it is nil, is closed when the client has gone.
	Done <-chan struct{}
}

// Checker is safe for concurrent use. A server has one, so that a guesser gains nothing by changing ports.
type Checker struct {
	log     *audit.Log
	guesses *guesses
}

// NewChecker returns one that has seen no guess.
func NewChecker(log *audit.Log) *Checker { return &Checker{log: log, guesses: newGuesses()} }

// Check asks the authenticator, and may hold its answer back for up to MaxWait. The error wraps either
// security.ErrUnavailable or security.ErrDenied, and its text is not for the client.
func (c *Checker) Check(by security.Authenticator, a Attempt) (*security.Principal, error) {
	principal, err := by.Authenticate(a.Credentials)
	if err != nil && !errors.Is(err, security.ErrUnavailable) {
		err = refusal{err}
	}
	var wait time.Duration
	hasLeft := false
	if canBeGuess(a.Credentials, principal, err) {
		// A guest is whoever has not given a right password.
		wait, hasLeft = c.guesses.await(a, err == nil && !principal.Guest)
	}

	event := audit.Event{Action: audit.Login, User: a.User, From: a.From, Err: err, Routine: true}
	var details []any
	switch {
	case err == nil && hasLeft:
		event.Err = errGone
	case err == nil:
		event.User, details = principal.Name, describe(principal)
	}
	if wait > 0 {
		details = append(details, "delay", wait.Round(time.Millisecond).String())
	}
	c.log.Record(event, details...)

	if hasLeft {
		// A client that has only half closed its socket still reads, so this must not depend on the outcome.
		return nil, errGone
	}
	return principal, err
}

// canBeGuess leaves out certificates and tokens, which nobody can guess.
func canBeGuess(given security.Credentials, principal *security.Principal, err error) bool {
	if err != nil {
		return given.Password != "" && !errors.Is(err, security.ErrToken)
	}
	return given.Password != "" && principal.Issuer == ""
}

func describe(principal *security.Principal) []any {
	details := []any{"groups", principal.Groups}
	if principal.Issuer != "" {
		details = append(details, "issuer", principal.Issuer, "expires", principal.Expires)
	}
	return details
}

// refusal is an authenticator's error as a security.ErrDenied.
type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, security.ErrDenied} }
