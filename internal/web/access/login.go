// Package access finds out who makes a request on the HTTP port. Package admin decides what they may do.
package access

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

// Limits on guessing: a client has freeGuesses, and then one more in each GuessPeriod.
const (
	GuessPeriod = 6 * time.Second
	freeGuesses = 10
	// Beyond maxGuessers, new ones share an allowance.
	maxGuessers = 4096
)

// The reasons for which a login is refused.
var (
	ErrLogin    = errors.New("the user name or password is wrong or missing")
	ErrGuessing = errors.New("too many wrong passwords have come from this address; wait a few seconds")
)

type digest [sha256.Size]byte

// guesser is whoever shares an allowance. Browsers have their own, so that no web page can lock the tools out.
type guesser struct {
	network netip.Prefix
	name    string
	browser bool
}

type guesses struct {
	// forgiven is when the allowance is whole again.
	forgiven time.Time
	// last is free to repeat, so that a monitor with an old password does not lock its neighbours out.
	last digest
}

// Login is one of the port's own users.
type Login struct {
	Name, Password string
	Role           admin.Role
}

// grant is a password, and the role that it gives.
type grant struct {
	password digest
	role     admin.Role
}

// Logins checks HTTP Basic credentials.
type Logins struct {
	grants map[string][]grant // by name
	log    *slog.Logger

	mu       sync.Mutex // guards the rest
	guessers map[guesser]guesses
	swept    time.Time
}

// NewLogins returns a set of logins. One with an empty password is left out.
func NewLogins(log *slog.Logger, logins ...Login) *Logins {
	l := &Logins{grants: map[string][]grant{}, log: log, guessers: map[guesser]guesses{}}
	for _, login := range logins {
		l.add(login)
	}
	return l
}

func (l *Logins) add(login Login) {
	if login.Password != "" {
		l.grants[login.Name] = append(l.grants[login.Name], grant{sha256.Sum256([]byte(login.Password)), login.Role})
	}
}

// Check returns the user whose login the request carries.
func (l *Logins) Check(r *http.Request) (admin.Caller, error) {
	name, password, _ := r.BasicAuth()
	grants, exists := l.grants[name]
	if !exists {
		return admin.Caller{}, ErrLogin
	}
	given := sha256.Sum256([]byte(password))
	var role admin.Role
	for _, each := range grants {
		if role == admin.NoRole && subtle.ConstantTimeCompare(given[:], each.password[:]) == 1 {
			role = each.role
		}
	}
	counted, err := l.admit(guesser{networkOf(r.RemoteAddr), name, isBrowser(r)}, given, role != admin.NoRole)
	if counted {
		l.log.Warn("refusing an HTTP login", "user", name, "client", r.RemoteAddr)
	}
	if err != nil {
		return admin.Caller{}, err
	}
	return admin.Caller{Name: name, Role: role, Address: r.RemoteAddr, Unintended: !IsIntended(r)}, nil
}

// admit refuses even the right password once the allowance is spent, as the answer would otherwise confirm a guess.
func (l *Logins) admit(who guesser, given digest, right bool) (counted bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	if now.Sub(l.swept) > GuessPeriod {
		l.swept = now
		maps.DeleteFunc(l.guessers, func(_ guesser, g guesses) bool { return now.After(g.forgiven) })
	}
	past, known := l.guessers[who]
	if !known && len(l.guessers) >= maxGuessers {
		who.network = netip.Prefix{}
		past = l.guessers[who]
	}
	switch {
	case past.forgiven.Sub(now) > (freeGuesses-1)*GuessPeriod:
		return false, ErrGuessing
	case right:
		return false, nil
	case given == past.last:
		return false, ErrLogin
	case now.After(past.forgiven):
		past.forgiven = now
	}
	l.guessers[who] = guesses{past.forgiven.Add(GuessPeriod), given}
	return true, ErrLogin
}

// networkOf returns the addresses that one machine can choose from.
func networkOf(client string) netip.Prefix {
	parsed, _ := netip.ParseAddrPort(client) // Those without an address share the zero value.
	address := parsed.Addr().Unmap()
	return netip.PrefixFrom(address, min(address.BitLen(), 64)).Masked()
}
