package login

import (
	"hash/maphash"
	"net/netip"
	"strings"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/security"
)

// MaxWait is the longest that an answer is held back, which is within the patience of clients.
const MaxWait = 5 * time.Second

const (
	// The wrong guesses that are answered at once: for one name from one network, and for either of them alone.
	freeOfPair, freeOfEither = 5, 50
	// The pause after each further one doubles from firstPause to longestPause.
	firstPause, longestPause = 125 * time.Millisecond, 2 * time.Second
	doublings                = 4
	// One guess is forgiven in each forgiveness.
	forgiveness = 10 * time.Second
	// maxRemembered bounds each table.
	maxRemembered = 1 << 16
)

// guesses decides how long the answer to a login is held back.
//
// Answers wait in lines, and each wrong guess beyond the free ones moves the end of its line by a pause. Guesses on many
// connections at once therefore queue up. A right password waits for the end of the line too, since a prompt answer
// would tell a guesser all that it needs without waiting for the others. It is never refused, and no line is longer
// than MaxWait, so a guesser can delay a user but not shut it out.
//
// A login stands in three lines: that of its name from its network, that of the network, against one who tries many
// names, and that of the name, against one who has many networks. Once a name has logged in from a network, the pair
// stands only in its own, and so users behind one proxy are not delayed by guesses at other names.
type guesses struct {
	// seed makes the hashes, which stand for names and passwords, useless outside this process.
	seed maphash.Seed

	mu    sync.Mutex // guards the tables
	lines map[uint64]line
	// familiar has the pairs that have logged in.
	familiar map[uint64]struct{}
}

type line struct {
	// end is when the next answer may be given.
	end time.Time
	// forgiven is when no guess counts any more.
	forgiven time.Time
	// last is the latest wrong guess. Repeating it is no new guess, but a client with an old password.
	last uint64
}

func newGuesses() *guesses {
	return &guesses{seed: maphash.MakeSeed(), lines: map[uint64]line{}, familiar: map[uint64]struct{}{}}
}

func (g *guesses) hash(parts ...string) uint64 {
	var key [3]string
	copy(key[:], parts)
	return maphash.Comparable(g.seed, key)
}

// await holds an attempt back until its turn, or until the client leaves. How long does not depend on whether it is right.
func (g *guesses) await(a Attempt, right bool) (wait time.Duration, hasLeft bool) {
	// LDAP takes names that differ in case or in spaces for the same.
	name := strings.ToLower(strings.Join(strings.Fields(a.User), ""))
	network := networkOf(a.From)
	k := keys{
		pair: g.hash("pair", network, name), network: g.hash("network", network), name: g.hash("name", name),
		guess: g.hash("guess", a.User, a.Password),
	}
	wait = g.join(k, right)
	if wait > 0 {
		select {
		case <-time.After(wait):
		case <-a.Done:
			return wait, true
		}
	}
	// Only now, or a guesser could leave at once and look for this effect later.
	if right {
		g.mu.Lock()
		defer g.mu.Unlock()
		remember(g.familiar, k.pair, struct{}{})
	}
	return wait, false
}

// keys are the hashes of one attempt.
type keys struct{ pair, network, name, guess uint64 }

// join returns how long an attempt has to wait, and counts it if it is a new wrong guess.
func (g *guesses) join(k keys, right bool) (wait time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	free := map[uint64]int{k.pair: freeOfPair}
	if _, found := g.familiar[k.pair]; !found {
		free[k.network], free[k.name] = freeOfEither, freeOfEither
	}
	counts := !right && k.guess != g.lines[k.pair].last
	for key, allowed := range free {
		wait = max(wait, g.lines[key].end.Sub(now))
		if counts {
			remember(g.lines, key, g.lines[key].after(k.guess, allowed, now))
		}
	}
	return wait
}

// after returns the line with one more wrong guess.
func (l line) after(guess uint64, free int, now time.Time) line {
	// The debt is bounded, so that a line is back to normal soon after a flood.
	debt := min(max(l.forgiven.Sub(now), 0)+forgiveness, time.Duration(free+doublings+1)*forgiveness)
	length := max(l.end.Sub(now), 0)
	counted := int((debt + forgiveness - 1) / forgiveness)
	if counted > free {
		length += min(firstPause<<(counted-free-1), longestPause)
	}
	return line{end: now.Add(min(length, MaxWait)), forgiven: now.Add(debt), last: guess}
}

// remember makes room in a full table by forgetting an entry at random. A guesser that comes again is put back.
func remember[V any](table map[uint64]V, key uint64, value V) {
	if _, found := table[key]; !found && len(table) >= maxRemembered {
		for other := range table {
			delete(table, other)
			break
		}
	}
	table[key] = value
}

// networkOf names the addresses that one machine can choose from.
func networkOf(client string) string {
	host := security.HostOf(client)
	address, err := netip.ParseAddr(host)
	if err != nil {
		return host
	}
	address = address.Unmap()
	return netip.PrefixFrom(address, min(address.BitLen(), 64)).Masked().String()
}
