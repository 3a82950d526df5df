package directory

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/godwit-mq/godwit/internal/destination"
	"github.com/godwit-mq/godwit/internal/security"
)

// The timing of readings.
const (
	DefaultPeriod = 10 * time.Second
	// Grace is how long rights outlive the first of a run of failed readings.
	Grace       = 5 * time.Minute
	retryPeriod = time.Second
	readTimeout = 30 * time.Second
)

// Layout is a way of keeping rights in a directory.
type Layout interface {
	read(c session, into *security.Rights) error
}

// Rights is a security.Authorizer that answers from its last reading of a directory. Without one it allows nothing.
type Rights struct {
	Server
	Layout Layout
	// Period is the time between readings. If it is 0, the first that succeeds is the last.
	Period time.Duration

	snapshot atomic.Pointer[security.Rights]
}

// Allows implements security.Authorizer.
func (r *Rights) Allows(principal *security.Principal, right security.Right, name destination.Name) bool {
	snapshot := r.snapshot.Load()
	return snapshot != nil && snapshot.Allows(principal, right, name)
}

// HasRights implements security.RemoteAuthorizer.
func (r *Rights) HasRights() bool { return r.snapshot.Load() != nil }

// Read replaces the rights with those in the directory, or else leaves them as they are.
func (r *Rights) Read(ctx context.Context) (changed bool, _ error) {
	var rights *security.Rights
	err := r.with(ctx, readTimeout, func(c session) error {
		rights = new(security.Rights) // Nothing is kept from a server that failed half-way.
		return r.Layout.read(c, rights)
	})
	if err != nil {
		return false, fmt.Errorf("read the rights from LDAP: %w", err)
	}
	return !reflect.DeepEqual(r.snapshot.Swap(rights), rights), nil
}

// Follow keeps the rights up to date until the context ends, and calls changed after each reading that changes them.
func (r *Rights) Follow(ctx context.Context, log *slog.Logger, changed func()) {
	var failingSince time.Time
	for r.Period > 0 || r.snapshot.Load() == nil {
		pause := r.Period
		if r.snapshot.Load() == nil || !failingSince.IsZero() {
			pause = retryPeriod
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		switch differs, err := r.Read(ctx); {
		case err == nil:
			if failingSince = (time.Time{}); differs {
				log.Info("the rights in LDAP have changed")
				changed()
			}
		case ctx.Err() != nil:
			return
		case failingSince.IsZero():
			failingSince = time.Now()
			log.Warn("the rights cannot be refreshed", "error", err)
		case time.Since(failingSince) > Grace && r.snapshot.Swap(nil) != nil:
			log.Error("the rights are out of date, so nothing is allowed until LDAP answers", "error", err)
		}
	}
}
