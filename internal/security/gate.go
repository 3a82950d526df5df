package security

import (
	"fmt"
	"time"
)

// gatePatience is how long a login waits for its turn.
const gatePatience = 5 * time.Second

var errBusy = fmt.Errorf("%w: too many logins are being checked at once", ErrUnavailable)

// Gate bounds the work that clients can cause before they have logged in. Its capacity is how many may work at once.
type Gate chan struct{}

// Pass runs work in its turn, or refuses if the turn does not come soon.
func (g Gate) Pass(work func() error) error {
	select {
	case g <- struct{}{}:
		defer func() { <-g }()
		return work()
	case <-time.After(gatePatience):
		return errBusy
	}
}
