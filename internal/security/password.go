package security

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"sync/atomic"

	"golang.org/x/crypto/bcrypt"
)

// Limits on hashed passwords. Each step of the cost doubles the time of a check.
const (
	MinCost     = bcrypt.MinCost
	DefaultCost = bcrypt.DefaultCost
	MaxCost     = 14
	// MaxHashedBytes is as much of a password as bcrypt reads.
	MaxHashedBytes = 72
)

var (
	errWrongPassword = errors.New("the password is wrong")

	hashPrefix = regexp.MustCompile(`^\$2[aby]\$`)
	wholeHash  = regexp.MustCompile(`^\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}$`)

	// hashing leaves half of the processors to the clients that have logged in.
	hashing = make(Gate, max(1, runtime.GOMAXPROCS(0)/2))
	// digestKey makes the digests of passwords useless outside this process.
	digestKey = rand.Text()
)

type digest [sha256.Size]byte

func digestOf(password string) *digest {
	sum := digest(sha256.Sum256([]byte(digestKey + password)))
	return &sum
}

// Password checks attempts against a plain password or a bcrypt hash.
type Password struct {
	// hash is nil and cost 0 for a plain password.
	hash []byte
	cost int
	// known is the digest of the password. For a hash it is set by the first right attempt, so that a pool of
	// connections pays for bcrypt once. Digests have one length, so comparing them reveals nothing.
	known atomic.Pointer[digest]
}

// ParsePassword reads a password as it is written in a configuration.
func ParsePassword(text string) (*Password, error) {
	p := new(Password)
	if !hashPrefix.MatchString(text) {
		p.known.Store(digestOf(text))
		return p, nil
	}
	cost, err := bcrypt.Cost([]byte(text))
	if err != nil || !wholeHash.MatchString(text) {
		return nil, errors.New("the password starts like a bcrypt hash, but is not one; make it with godwit hash-password")
	}
	p.hash, p.cost = []byte(text), cost
	return p, checkCost(cost)
}

// IsHashed reports whether only a hash of the password was given.
func (p *Password) IsHashed() bool { return p.hash != nil }

// HashPassword returns the text that stands for a password in a configuration.
func HashPassword(password string, cost int) (string, error) {
	if password == "" || len(password) > MaxHashedBytes {
		return "", fmt.Errorf("a hashed password must be 1 to %d bytes long", MaxHashedBytes)
	}
	if err := checkCost(cost); err != nil {
		return "", err
	}
	hash, err := bcrypt.GenerateFromPassword([]byte(password), cost)
	return string(hash), err
}

func checkCost(cost int) error {
	if cost < MinCost || cost > MaxCost {
		return fmt.Errorf("the cost of a hash must be from %d to %d", MinCost, MaxCost)
	}
	return nil
}

func (p *Password) check(attempt string) error {
	given := digestOf(attempt)
	if p.isKnown(given) {
		return nil
	}
	if p.hash == nil {
		return errWrongPassword
	}
	return hashing.Pass(func() error {
		// Another connection of the same pool may have had its turn meanwhile.
		if p.isKnown(given) {
			return nil
		}
		if bcrypt.CompareHashAndPassword(p.hash, []byte(attempt)) != nil || len(attempt) > MaxHashedBytes {
			return errWrongPassword
		}
		p.known.Store(given)
		return nil
	})
}

func (p *Password) isKnown(given *digest) bool {
	known := p.known.Load()
	return known != nil && subtle.ConstantTimeCompare(known[:], given[:]) == 1
}
