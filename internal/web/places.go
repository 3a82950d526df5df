package web

import (
	"context"
	"sync"
	"time"

	"github.com/godwit-mq/godwit/internal/admin"
)

// places bounds the requests of each user that are served at once.
type places struct {
	mu     sync.Mutex // guards byUser, and the count in each
	byUser map[admin.Account]*requests
}

// requests are those of one user. The count includes those that wait, and served has an element for each of the others.
type requests struct {
	count  int
	served chan struct{}
}

// take returns what gives the place up, or nil if none has come free in time.
func (p *places) take(ctx context.Context, user admin.Account) (leave func()) {
	own := p.add(user, 1)
	select {
	case own.served <- struct{}{}:
		return func() {
			<-own.served
			p.add(user, -1)
		}
	case <-ctx.Done():
	case <-time.After(placeTimeout):
	}
	p.add(user, -1)
	return nil
}

func (p *places) add(user admin.Account, change int) *requests {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.byUser == nil {
		p.byUser = map[admin.Account]*requests{}
	}
	own := p.byUser[user]
	if own == nil {
		own = &requests{served: make(chan struct{}, maxServed)}
		p.byUser[user] = own
	}
	own.count += change
	if own.count == 0 {
		delete(p.byUser, user)
	}
	return own
}
