package discovery

import (
	"context"
	"time"
)

// Directory lists brokers.
type Directory interface {
	// Lookup returns the URLs of all their connectors, or an error.
	Lookup(ctx context.Context) ([]string, error)
}

// poll follows the Directory. While that cannot be read, the peers stay as they are.
func (l *listener) poll(ctx context.Context) error {
	return repeat(ctx, l.KeepAlive, func() error {
		urls, err := l.Directory.Lookup(ctx)
		if err != nil {
			return err
		}
		for url, p := range l.peers {
			l.peers[url] = peer{reported: p.reported}
		}
		now := time.Now()
		for _, url := range urls {
			if endpoint, ok := Endpoint(url); ok {
				l.note(announcement{endpoint, true}, now)
			}
		}
		l.review(now)
		return nil
	})
}

// repeat does something now and after each period, until that fails or the context ends.
func repeat(ctx context.Context, period time.Duration, do func() error) error {
	for {
		if err := do(); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(period):
		}
	}
}
